//! Stands between the controller and the real API server, and makes the path between them fail.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use serde_json::json;
use tokio::{net::TcpListener, sync::watch, task::AbortHandle};

use crate::control_plane::ControlPlane;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weather {
    Clear,
    /// Half of the writes get a 429 or a 409, or go through and lose their reply.
    Flaky,
    /// Watches end, and no new one is answered. Everything else works.
    NoWatches,
    /// A request for one Job is passed on only when the weather changes.
    SlowJobReads,
    /// Nothing is answered.
    CutOff,
}

struct Shared {
    upstream: String,
    client: reqwest::Client,
    weather: watch::Sender<Weather>,
    dice: Mutex<fastrand::Rng>,
    faults: Mutex<Vec<u16>>,
}

pub struct FaultProxy {
    pub url: String,
    shared: Arc<Shared>,
    task: AbortHandle,
}

impl FaultProxy {
    pub async fn start(plane: &ControlPlane) -> Result<Self> {
        let ca = reqwest::Certificate::from_pem(plane.certificates.ca.as_bytes())?;
        let shared = Arc::new(Shared {
            upstream: plane.url(),
            client: reqwest::Client::builder().no_proxy().tls_certs_only([ca]).build()?,
            weather: watch::Sender::new(Weather::Clear),
            dice: Mutex::new(fastrand::Rng::with_seed(1)),
            faults: Mutex::default(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let task = tokio::spawn(
            axum::serve(listener, Router::new().fallback(relay).with_state(shared.clone()))
                .into_future(),
        );
        Ok(Self { url, shared, task: task.abort_handle() })
    }

    pub fn set(&self, weather: Weather) {
        self.shared.weather.send_replace(weather);
    }

    /// The status codes that it has made up so far.
    pub fn faults(&self) -> Vec<u16> {
        self.shared.faults.lock().unwrap().clone()
    }
}

impl Drop for FaultProxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn relay(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    mut headers: HeaderMap,
    body: Bytes,
) -> Response {
    let is_watch = uri.query().is_some_and(|query| query.contains("watch=true"));
    let is_blocked = move |weather: &Weather| {
        *weather == Weather::CutOff || (is_watch && *weather == Weather::NoWatches)
    };
    let mut weather = shared.weather.subscribe();
    let mut url = format!("{}{uri}", shared.upstream);
    if is_blocked(&weather.borrow()) {
        let _ = weather.wait_for(|weather| !is_blocked(weather)).await;
        if !is_watch {
            return fault(&shared, 504);
        }
        // From a version so old that the API server itself declares the watch expired.
        url = format!("{}&resourceVersion=1", url.replace("resourceVersion=", "was="));
    }
    if method == Method::GET && uri.path().contains("/jobs/") {
        let _ = weather.wait_for(|weather| *weather != Weather::SlowJobReads).await;
    }
    let is_flaky = *weather.borrow() == Weather::Flaky
        && method != Method::GET
        && !uri.path().ends_with("/events");
    let roll = if is_flaky { shared.dice.lock().unwrap().u8(..6) } else { u8::MAX };
    match roll {
        0 => return fault(&shared, 429),
        1 if method != Method::POST => return fault(&shared, 409),
        _ => {}
    }

    headers.remove(header::HOST);
    headers.remove(header::ACCEPT_ENCODING);
    let Ok(reply) = shared.client.request(method, url).headers(headers).body(body).send().await
    else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    if roll == 2 {
        return fault(&shared, 504);
    }
    let status = reply.status();
    let chunks =
        futures::stream::unfold((reply, weather), move |(mut reply, mut weather)| async move {
            let chunk = tokio::select! {
                biased;
                _ = weather.wait_for(is_blocked) => None,
                chunk = reply.chunk() => chunk.transpose(),
            };
            Some((chunk?, (reply, weather)))
        });
    (status, Body::from_stream(chunks)).into_response()
}

fn fault(shared: &Shared, code: u16) -> Response {
    shared.faults.lock().unwrap().push(code);
    let details = json!({"retryAfterSeconds": u8::from(code == 429)});
    let status = json!({"kind": "Status", "status": "Failure", "code": code, "message": "injected", "details": details});
    (StatusCode::from_u16(code).unwrap_or_default(), Json(status)).into_response()
}

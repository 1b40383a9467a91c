//! Reads the page of metrics that says how many addresses each subnet has free.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper::body::Bytes;
use hyper::header::{ACCEPT, HeaderValue};
use hyper::{Request, StatusCode, Uri};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use jiff::Timestamp;
use tracing::{info, warn};

use super::cluster::innermost;
use crate::health::addresses::{self, Query, Reading};
use crate::live::Live;

const INTERVAL: Duration = Duration::from_secs(30);
/// Only the leader of Cilium's operators has the counts, and a Service picks any of them. So a failure is tried again soon.
const RETRY: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 5_000_000;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot reach the page: {0}")]
    Unreachable(String),
    #[error("the page did not arrive within {} s", TIMEOUT.as_secs())]
    Timeout,
    #[error("the exporter answered {0}")]
    Status(StatusCode),
    #[error("the page is larger than {} MB", MAX_BYTES / 1_000_000)]
    TooLarge,
    #[error("the page broke off: {0}")]
    Body(String),
    #[error(transparent)]
    Page(#[from] addresses::Error),
}

pub fn parse_url(text: &str) -> Result<Uri, String> {
    let url: Uri = text.parse().map_err(|error| format!("it is not a URL: {error}"))?;
    match url.authority() {
        Some(host) if host.as_str().contains('@') => Err("a user name or a password is not supported".into()),
        Some(_) if url.scheme_str() == Some("http") => Ok(url),
        _ => Err("it must start with http://, since only plain HTTP is supported".into()),
    }
}

/// Returns a function that never ends, for a thread of its own. It has its own runtime too, so that neither parsing nor a
/// slow DNS look-up takes a thread from the reviews.
pub fn follow(url: Uri, query: Query, live: Arc<Live>) -> impl FnOnce() {
    let publish = move |reading: &Reading| {
        if let Some(cluster) = &live.cluster {
            cluster.addresses.store(Some(Arc::new(reading.clone())));
        }
    };
    let mut reading = Reading::default();
    publish(&reading);
    move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(async {
            loop {
                let pause = refresh(&mut reading, &url, &query).await;
                publish(&reading);
                tokio::time::sleep(pause).await;
            }
        }),
        Err(error) => tracing::error!(%error, "cannot start reading the addresses page"),
    }
}

/// A failure keeps the last counts, which expire by themselves. Returns how long to wait before the next attempt.
async fn refresh(reading: &mut Reading, url: &Uri, query: &Query) -> Duration {
    match read(url, query).await {
        Ok(new) => {
            if reading.read_at.is_none() || reading.error.is_some() {
                info!(%url, zones = new.free.len(), "the addresses page was read");
            }
            *reading = new;
            INTERVAL
        }
        Err(error) => {
            let message = Some(error.to_string());
            if reading.error != message {
                warn!(%url, %error, "cannot read the addresses page");
            }
            reading.error = message;
            RETRY
        }
    }
}

async fn read(url: &Uri, query: &Query) -> Result<Reading, Error> {
    let bytes = tokio::time::timeout(TIMEOUT, download(url)).await.map_err(|_| Error::Timeout)??;
    Ok(query.read(&encoding_rs::UTF_8.decode(&bytes).0, Timestamp::now())?)
}

/// Each call makes a new connection, so a Service can pick another pod. It follows no redirect and uses no proxy.
async fn download(url: &Uri) -> Result<Bytes, Error> {
    let mut request = Request::new(Empty::<Bytes>::new());
    *request.uri_mut() = url.clone();
    request.headers_mut().insert(ACCEPT, HeaderValue::from_static("text/plain;version=0.0.4"));
    let response = Client::builder(TokioExecutor::new()).build_http().request(request).await;
    let response = response.map_err(|error| Error::Unreachable(innermost(&error)))?;
    if response.status() != StatusCode::OK {
        return Err(Error::Status(response.status()));
    }
    match Limited::new(response.into_body(), MAX_BYTES).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Error::TooLarge),
        Err(error) => Err(Error::Body(innermost(&*error))),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    const PAGE: &str = "aws_subnet_exporter_available_ips{az=\"a\",name=\"pods\"} 3000\n";
    const OK: &str = "HTTP/1.1 200 OK\r\n\r\n";

    fn query() -> Query {
        Query { metric: None, zone_label: None, matchers: vec!["name=pods".parse().unwrap()] }
    }

    async fn listen() -> (TcpListener, Uri) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = parse_url(&format!("http://{}/metrics", listener.local_addr().unwrap())).unwrap();
        (listener, url)
    }

    /// A server that sends these bytes to one caller. If it `hangs`, it stays connected, and the clock runs ahead.
    async fn serve(answer: String, hangs: bool) -> Uri {
        let (listener, url) = listen().await;
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
            // The caller hangs up on a page that is too large.
            let _ = stream.write_all(answer.as_bytes()).await;
            if hangs {
                tokio::time::pause();
                std::future::pending::<()>().await;
            }
        });
        url
    }

    #[tokio::test]
    async fn names_each_fault_and_keeps_the_last_counts() {
        let mut reading = Reading::default();
        let largest = format!("{OK}#{}\n{PAGE}", "x".repeat(MAX_BYTES - PAGE.len() - 2));
        assert_eq!(refresh(&mut reading, &serve(largest.clone(), false).await, &query()).await, INTERVAL);
        let good = reading.clone();
        assert_eq!(good.free, BTreeMap::from([("a".into(), 3000)]));

        let gone = listen().await.1;
        for (url, cause) in [
            (gone, "cannot reach the page: Connection refused"),
            (serve(largest + "\n", false).await, "larger than 5 MB"),
            (serve("HTTP/1.1 503 Busy\r\n\r\n".into(), false).await, "answered 503"),
            (serve("HTTP/1.1 302 Found\r\nLocation: /login\r\n\r\n".into(), false).await, "answered 302"),
            (serve("not HTTP\r\n\r\n".into(), false).await, "cannot reach the page"),
            (serve(format!("{OK}<html>\n"), false).await, "line 1 is not in"),
            (serve(format!("{OK}{}", &PAGE[..PAGE.len() - 3]), false).await, "cut off"),
            (serve(format!("HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n{PAGE}"), false).await, "broke off"),
        ] {
            assert_eq!(refresh(&mut reading, &url, &query()).await, RETRY);
            assert!(reading.error.as_ref().unwrap().contains(cause), "{cause}: {reading:?}");
            assert_eq!((&reading.free, reading.read_at), (&good.free, good.read_at));
        }

        refresh(&mut reading, &serve(format!("{OK}{PAGE}"), false).await, &query()).await;
        assert_eq!(reading.error, None);
    }

    #[tokio::test]
    async fn gives_up_on_a_server_that_hangs_before_or_within_its_page() {
        for start in [String::new(), format!("{OK}{PAGE}")] {
            assert!(matches!(read(&serve(start, true).await, &query()).await, Err(Error::Timeout)));
            tokio::time::resume();
        }
    }

    #[test]
    fn rejects_a_url_that_it_could_never_read() {
        for (url, cause) in [
            ("https://exporter/metrics", "only plain HTTP"),
            ("exporter:8080", "must start with http://"),
            ("http://me:secret@exporter/", "password"),
            ("http://a b/", "not a URL"),
        ] {
            assert!(parse_url(url).unwrap_err().contains(cause), "{url}");
        }
    }
}

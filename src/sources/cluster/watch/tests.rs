use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{Full, StreamBody};
use hyper::body::{Bytes, Frame};
use hyper::{Request, Response};
use kube::api::ListParams;
use kube::client::Body;
use serde_json::{Value, json};

use super::*;

type Answer = Response<UnsyncBoxBody<Bytes, Infallible>>;

fn answer(status: u16, text: String) -> Answer {
    Response::builder().status(status).body(Full::from(text).boxed_unsync()).unwrap()
}

/// A watch that tells this, and ends a second later.
fn lasting(text: String) -> Answer {
    let end = stream::once(async { tokio::time::sleep(Duration::from_secs(1)).await }).map(|()| String::new());
    let frames = stream::iter([text]).chain(end).map(|text| Ok(Frame::data(text.into())));
    Response::new(StreamBody::new(frames).boxed_unsync())
}

fn object(version: &str) -> Value {
    json!({"metadata": {"resourceVersion": version}})
}

fn page(item: &str, token: &str, version: &str) -> Answer {
    let metadata = json!({"continue": token, "resourceVersion": version});
    answer(200, json!({"kind": "PodList", "metadata": metadata, "items": [object(item)]}).to_string())
}

fn event(kind: &str, object: Value) -> String {
    format!("{}\n", json!({"type": kind, "object": object}))
}

/// Plays the answers in turn. Returns what was asked and told, and when each call was made on the paused clock.
async fn play(answers: Vec<Answer>) -> (String, Vec<Duration>) {
    let (story, started) = (Arc::new(Mutex::new((Vec::new(), Vec::new()))), Instant::now());
    let (mut answers, asked) = (answers.into_iter(), story.clone());
    let service = tower::service_fn(move |request: Request<Body>| {
        let query = request.uri().query().unwrap().split('&');
        let place = query.filter_map(|pair| pair.strip_prefix("continue=").or(pair.strip_prefix("resourceVersion=")));
        let verb = if request.uri().to_string().contains("watch=true") { "WATCH" } else { "LIST" };
        let answer = answers.next();
        if answer.is_some() {
            let (words, times) = &mut *asked.lock().unwrap();
            words.push(format!("{verb}({})", String::from_iter(place)));
            times.push(started.elapsed());
        }
        async {
            let Some(answer) = answer else { return std::future::pending().await };
            Ok::<_, Infallible>(answer)
        }
    });
    let (client, of) = (Client::new(service, "n"), Collection::new("/api/v1/pods", ListParams::default()));
    let version =
        |json: &str| serde_json::from_str::<Versioned>(json).map_or("?".into(), |it| it.metadata.resource_version);
    let live = Live::default();
    let watching = Watch { name: "pods", client, of, live: &live }.run(|event| {
        story.lock().unwrap().0.push(match event {
            Event::ListBegan => "began".into(),
            Event::ListEnded => "ended".into(),
            Event::Watching => "watching".into(),
            Event::Listed(json) | Event::Applied(json) => format!("+{}", version(json)),
            Event::Deleted(json) => format!("-{}", version(json)),
            Event::Failed(Error::Timeout) => return,
            Event::Failed(error) | Event::Unavailable(error) => format!("failed:{}", error.code().unwrap_or(0)),
        });
    });
    timeout(Duration::from_secs(600), watching).await.unwrap_err();
    let (words, times) = story.lock().unwrap().clone();
    (words.join(" "), times)
}

#[tokio::test(start_paused = true)]
async fn resumes_from_the_last_page_event_or_bookmark() {
    let (story, _) = play(vec![
        page("1", "next", ""),
        answer(500, "etcd is slow".into()),
        page("2", "", "3"),
        lasting(event("ADDED", object("4")) + &event("MODIFIED", json!({})) + r#"{"type": "DELE"#),
        answer(403, "no".into()),
        lasting(event("DELETED", object("5")) + &event("BOOKMARK", object("9"))),
        answer(200, String::new()),
    ])
    .await;
    let expected = "began LIST() +1 LIST(next) failed:500 LIST(next) +2 ended WATCH(3) +4 +? watching \
                    WATCH(4) failed:403 WATCH(4) -5 watching WATCH(9) failed:0";
    assert_eq!(story, expected);
}

#[tokio::test(start_paused = true)]
async fn lists_again_only_where_it_cannot_resume() {
    let too_new = json!({"code": 504, "details": {"causes": [{"reason": "ResourceVersionTooLarge"}]}});
    for (fault, told) in [
        (answer(410, "gone".into()), "failed:410"),
        (answer(200, event("ERROR", json!({"code": 410}))), "failed:410"),
        (answer(504, too_new.to_string()), "failed:504"),
        (answer(200, "<html>\n".into()), "failed:0"),
    ] {
        let (story, _) = play(vec![page("1", "", "1"), fault, page("2", "", "2")]).await;
        assert_eq!(story, format!("began LIST() +1 ended WATCH(1) {told} began LIST() +2 ended"));
    }
    let (story, _) = play(vec![page("1", "old", ""), answer(410, "gone".into()), page("2", "", "2")]).await;
    assert_eq!(story, "began LIST() +1 LIST(old) failed:410 began LIST() +2 ended");
}

#[tokio::test(start_paused = true)]
async fn stays_away_for_as_long_as_it_is_asked_to_within_reason() {
    for (header, seconds) in [("40", 40), ("999999", 120), ("soon", 0)] {
        let mut busy = answer(429, "Too many requests".into());
        busy.headers_mut().insert("Retry-After", header.parse().unwrap());
        let (_, times) = play(vec![busy, page("1", "", "1")]).await;
        assert_eq!(times[1].as_secs(), seconds);
    }
}

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame};
use hyper::{Request, Response};
use kube::api::ListParams;
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::*;

type Answer = Response<UnsyncBoxBody<Bytes, Infallible>>;

fn answer(status: u16, text: String) -> Answer {
    Response::builder().status(status).body(Full::from(text).boxed_unsync()).unwrap()
}

/// A watch that tells this, and ends some seconds later.
fn lasting(seconds: u64, text: String) -> Answer {
    let end = stream::once(sleep_for(seconds)).map(|()| String::new());
    let frames = stream::iter([text]).chain(end).map(|text| Ok(Frame::data(text.into())));
    Response::new(StreamBody::new(frames).boxed_unsync())
}

fn object(version: &str) -> Value {
    json!({"metadata": {"name": version, "resourceVersion": version}})
}

fn page(item: &str, token: &str, version: &str) -> Answer {
    let metadata = json!({"continue": token, "resourceVersion": version});
    answer(200, json!({"kind": "PodList", "metadata": metadata, "items": [object(item)]}).to_string())
}

fn event(kind: &str, object: Value) -> String {
    format!("{}\n", json!({"type": kind, "object": object}))
}

async fn sleep_for(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await;
}

/// An answer whose body comes some seconds late.
fn late(seconds: u64, answer: Answer) -> Answer {
    answer.map(|body| {
        let frame = async move {
            sleep_for(seconds).await;
            Ok(Frame::data(body.collect().await?.to_bytes()))
        };
        StreamBody::new(stream::once(frame)).boxed_unsync()
    })
}

/// Stands for a connection that is refused.
fn unreachable() -> Answer {
    answer(599, String::new())
}

/// The answers to each kind of call, in turn. Once they are used up, a call hangs.
#[derive(Default)]
struct Script {
    lists: Vec<Answer>,
    watches: Vec<Answer>,
    /// The answer to every check of the version.
    newest: &'static str,
}

/// What was asked and told, each with its second on the paused clock.
#[derive(Clone, Default)]
struct Story(Arc<Mutex<Vec<(String, u64)>>>);

impl Story {
    fn words(&self) -> String {
        let mut words = Vec::from_iter(self.0.lock().iter().map(|(word, _)| word.clone()));
        words.dedup();
        words.join(" ")
    }

    fn seconds_of(&self, start: &str) -> Vec<u64> {
        self.0.lock().iter().filter(|(word, _)| word.starts_with(start)).map(|(_, second)| *second).collect()
    }
}

impl Script {
    fn watch<'a>(self, live: &'a Live, story: &Story) -> Watch<'a> {
        let (mut lists, mut watches) = (VecDeque::from(self.lists), VecDeque::from(self.watches));
        let (story, started) = (story.clone(), Instant::now());
        let service = tower::service_fn(move |request: Request<Body>| {
            let pairs = Vec::from_iter(request.uri().query().unwrap().split('&'));
            let value = |key| String::from_iter(pairs.iter().filter_map(|pair| pair.strip_prefix(key)));
            let (word, answer) = match (&*value("watch="), &*value("limit=")) {
                ("true", _) => (Some(format!("WATCH({})", value("resourceVersion="))), watches.pop_front()),
                (_, "1") => (None, Some(page("0", "", self.newest))),
                _ => (Some(format!("LIST({})", value("continue="))), lists.pop_front()),
            };
            if let (Some(word), Some(_)) = (word, &answer) {
                story.0.lock().push((word, started.elapsed().as_secs()));
            }
            async {
                let Some(answer) = answer else { return std::future::pending().await };
                if answer.status() == 599 { Err(std::io::Error::other("refused")) } else { Ok(answer) }
            }
        });
        let (client, of) = (Client::new(service, "n"), Collection::new("/api/v1/pods", ListParams::default()));
        Watch { name: "pods", client, of, live }
    }

    async fn play(self) -> Story {
        self.play_with(&Notify::new()).await
    }

    async fn play_with(self, refresh: &Notify) -> Story {
        let (live, story, started) = (Live::default(), Story::default(), Instant::now());
        let name = |json: &str| serde_json::from_str::<Object<Name>>(json).map_or("?".into(), |it| it.metadata.name);
        let watching = self.watch(&live, &story).run_with(refresh, |event| {
            let word = match event {
                Event::ListBegan => "began".into(),
                Event::ListEnded => "ended".into(),
                Event::Watching => "watching".into(),
                Event::Listed(json) | Event::Applied(json) => format!("+{}", name(json)),
                Event::Deleted(json) => format!("-{}", name(json)),
                Event::Failed(Error::Timeout) => return,
                Event::Failed(error) | Event::Unavailable(error) => format!("failed:{}", error.code().unwrap_or(0)),
            };
            story.0.lock().push((word, started.elapsed().as_secs()));
        });
        timeout(Duration::from_secs(600), watching).await.unwrap_err();
        story
    }
}

#[tokio::test(start_paused = true)]
async fn resumes_from_the_last_event_or_bookmark() {
    let watches = vec![
        lasting(1, event("ADDED", object("4")) + &event("MODIFIED", json!({})) + r#"{"type": "DELE"#),
        answer(403, "no".into()),
        lasting(1, event("DELETED", object("5")) + &event("BOOKMARK", object("9"))),
        answer(200, String::new()),
    ];
    let story = Script { lists: vec![page("1", "", "3")], watches, newest: "9" }.play().await;
    let expected = "began LIST() +1 ended WATCH(3) +4 +? watching WATCH(4) failed:403 WATCH(4) -5 watching \
                    WATCH(9) failed:0";
    assert_eq!(story.words(), expected);
}

#[tokio::test(start_paused = true)]
async fn watches_during_a_long_list_and_takes_it_up_where_it_failed() {
    let expired = json!({"code": 410, "metadata": {"continue": "newer"}}).to_string();
    let lists = vec![
        page("1", "next", "3"),
        late(20, answer(500, "etcd is slow".into())),
        late(20, answer(410, expired)),
        late(20, page("2", "", "8")),
    ];
    let story = Script { lists, watches: vec![lasting(999, event("ADDED", object("4")))], newest: "9" }.play().await;
    let expected = "began LIST() +1 LIST(next) WATCH(3) +4 failed:500 LIST(next) LIST(newer) +2 ended watching";
    assert_eq!(story.words(), expected);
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
        let script = Script { lists: vec![page("1", "", "1"), page("2", "", "2")], watches: vec![fault], newest: "2" };
        assert_eq!(script.play().await.words(), format!("began LIST() +1 ended WATCH(1) {told} began LIST() +2 ended"));
    }
    let lists = vec![page("1", "old", "1"), answer(410, "gone".into()), page("2", "", "2")];
    let story = Script { lists, ..Script::default() }.play().await;
    assert_eq!(story.words(), "began LIST() +1 LIST(old) failed:410 began LIST() +2 ended");
}

#[tokio::test(start_paused = true)]
async fn is_back_within_two_seconds_of_an_outage_and_lists_at_once_after_a_410() {
    let watches = std::iter::repeat_with(unreachable).take(20).chain([answer(410, "gone".into())]).collect();
    let story = Script { lists: vec![page("1", "", "1"), page("2", "", "2")], watches, newest: "2" }.play().await;
    let attempts = story.seconds_of("WATCH");
    assert!(attempts[20] > 25 && attempts.windows(2).all(|pair| pair[1] - pair[0] <= 2), "{attempts:?}");
    assert_eq!(story.seconds_of("LIST"), [0, attempts[20]]);
}

#[tokio::test(start_paused = true)]
async fn backs_off_if_every_list_is_followed_by_a_410() {
    let lists = std::iter::repeat_with(|| page("1", "", "1")).take(10).collect();
    let watches = std::iter::repeat_with(|| answer(410, "gone".into())).take(10).collect();
    let lists = Script { lists, watches, newest: "1" }.play().await.seconds_of("LIST");
    assert!(lists[9] - lists[8] >= 15, "{lists:?}");
}

#[tokio::test(start_paused = true)]
async fn lists_again_when_a_silent_watch_is_ahead_of_the_storage() {
    for (newest, lists) in [("99", &[0, 30][..]), ("100", &[0]), ("opaque", &[0])] {
        let pages = vec![page("1", "", "100"), page("2", "", "99")];
        let watches = vec![lasting(30, String::new()), lasting(999, String::new())];
        let story = Script { lists: pages, watches, newest }.play().await;
        assert_eq!(story.seconds_of("LIST"), lists, "{newest}");
    }
}

#[tokio::test(start_paused = true)]
async fn refreshes_after_a_long_outage_and_not_after_a_short_one() {
    for (failures, lists) in [(1, 1), (10, 2)] {
        let watches = std::iter::repeat_with(unreachable).take(failures).chain([lasting(999, String::new())]).collect();
        let story = Script { lists: vec![page("1", "", "1"), page("2", "", "2")], watches, newest: "2" }.play().await;
        assert_eq!(story.seconds_of("LIST").len(), lists);
    }
}

#[tokio::test(start_paused = true)]
async fn refreshes_without_a_break_in_the_watch_and_never_in_a_storm() {
    let mut lists = Vec::from_iter(std::iter::repeat_with(|| page("1", "", "1")).take(99));
    lists.insert(3, answer(500, "etcd is slow".into()));
    let (script, refresh) = (Script { lists, watches: vec![lasting(999, String::new())], newest: "1" }, Notify::new());
    let ask = async {
        for _ in 0..40 {
            sleep_for(1).await;
            refresh.notify_one();
        }
    };
    let (story, ()) = tokio::join!(script.play_with(&refresh), ask);
    assert_eq!((story.seconds_of("ended"), story.seconds_of("WATCH")), (vec![0, 1, 31, 61], vec![0]));
    assert!(!story.words().contains("failed"));
}

#[tokio::test(start_paused = true)]
async fn a_whole_list_includes_what_the_watch_told_during_it() {
    let changed = json!({"metadata": {"name": "2", "resourceVersion": "7"}});
    let told = event("DELETED", object("1")) + &event("MODIFIED", changed) + &event("DELETED", object("3"));
    let lists = vec![page("1", "a", "5"), late(5, page("2", "b", "5")), page("3", "c", "5"), page("4", "", "5")];
    let (script, live) = (Script { lists, watches: vec![lasting(999, told)], newest: "9" }, Live::default());
    let (version, mut changes) = (|object: Value| object["metadata"]["resourceVersion"].clone(), Vec::new());
    let following = script.watch(&live, &Story::default()).follow(version, |change| {
        changes.push(if let Change::Listed(all) = change { json!(all) } else { json!("a single change") });
    });
    timeout(Duration::from_secs(60), following).await.unwrap_err();
    assert_eq!(changes, [json!(["7", "4"])]);
}

#[tokio::test(start_paused = true)]
async fn stays_away_for_as_long_as_it_is_asked_to_within_reason() {
    for (header, seconds) in [("40", 40), ("999999", 120), ("soon", 0)] {
        let mut busy = answer(429, "Too many requests".into());
        busy.headers_mut().insert("Retry-After", header.parse().unwrap());
        let story = Script { lists: vec![busy, page("1", "", "1")], ..Script::default() }.play().await;
        assert_eq!(story.seconds_of("LIST"), [0, seconds]);
    }
}

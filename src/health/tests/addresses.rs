use crate::health::addresses::{Error, Matcher, Query};
use crate::testing::at;

const METRIC: &str = "aws_subnet_exporter_available_ips";

fn query(matchers: &[&str]) -> Query {
    Query { metric: None, zone_label: None, matchers: matchers.iter().map(|text| text.parse().unwrap()).collect() }
}

/// `@` in the page stands for the metric's name.
fn counts(query: &Query, page: &str) -> Result<String, Error> {
    let free = query.read(&page.replace('@', METRIC), at(0))?.free;
    Ok(Vec::from_iter(free.iter().map(|(zone, count)| format!("{zone}={count}"))).join(" "))
}

#[test]
fn sums_the_matching_series_of_each_zone() {
    let page = r#"# HELP @ Free addresses
# TYPE @ gauge
@{az="a",name="pods-1",vpcid="ours"} 100
@{az="a",name="pods-2, {\"new\"}=1",vpcid="ours"} 2e+03
@{az="a",name="pods-1",vpcid="theirs"} 4000
@{az="b",name="pods-3",vpcid="ours",} 0.0
@{az="c",name="not-pods-4",vpcid="ours"} NaN
@{az="c",vpcid="ours"} 4000

@_total{az="b",name="pods-3",vpcid="ours"} 4000
other:bucket{le="+Inf"} +Inf
up 1
"#;
    let query = query(&["name=pods-.*", "vpcid=ours"]);
    assert_eq!(counts(&query, page).unwrap(), "a=2100 b=0");
    assert_eq!(counts(&query, &(page.replace('\n', "\r\n") + "# EOF")).unwrap(), "a=2100 b=0");
}

#[test]
fn knows_cilium_and_can_be_told_of_another_exporter() {
    let page = r#"cilium_operator_ipam_available_ips_per_subnet{availability_zone="a",subnet_id="s-1"} 7
@{az="a",subnet_id="s-1"} 7
free{where="b",subnet_id="s-2"} 9
"#;
    let known = query(&["subnet_id=s-1|s-2"]);
    assert_eq!(counts(&known, page).unwrap(), "a=7");
    let other = Query { metric: Some("free".into()), zone_label: Some("where".into()), ..known };
    assert_eq!(counts(&other, page).unwrap(), "b=9");
}

#[test]
fn a_page_is_as_old_as_its_oldest_sample() {
    let read = |second| {
        let page = format!("{METRIC}{{az=\"a\"}} 1 {}\n{METRIC}{{az=\"b\"}} 1\n", at(second).as_millisecond());
        query(&[]).read(&page, at(0)).map(|reading| reading.read_at)
    };
    assert_eq!([-180, -181, 999].map(read), [Ok(Some(at(-180))), Err(Error::Old(1)), Ok(Some(at(0)))]);
}

#[test]
fn rejects_the_whole_page_for_one_fault() {
    let many = String::from_iter((0..200).map(|zone| format!("@{{az=\"z{zone}\"}} 1\n")));
    for (rest, error) in [
        ("<html>\n", Error::Syntax(2)),
        ("@{az=\"b} 1\n", Error::Syntax(2)),
        ("@{az=\"b\"} 1,000\n", Error::Syntax(2)),
        ("@{az=\"b\"} 1 2 3\n", Error::Syntax(2)),
        ("@{az=\"b\"} 30", Error::CutOff),
        ("@{az=\"b\"} -1\n", Error::NotACount(2)),
        ("@{az=\"b\"} NaN\n", Error::NotACount(2)),
        ("@{az=\"b\"} +Inf\n", Error::NotACount(2)),
        ("@{az=\"a\"} 1\n", Error::Repeated(2)),
        ("@{zone=\"b\"} 1\n", Error::NoZone(2, "az or availability_zone".into())),
        ("@{az=\"b\\n\"} 1\n", Error::NoZone(2, "az or availability_zone".into())),
        (&many, Error::TooManyZones),
    ] {
        assert_eq!(counts(&query(&[]), &format!("@{{az=\"a\"}} 1\n{rest}")), Err(error), "{rest}");
    }
    assert!(matches!(counts(&query(&[]), ""), Err(Error::NoMetric(_))));
    assert_eq!(counts(&query(&["name=pods"]), "@{az=\"a\"} 1\n"), Err(Error::NoMatch(METRIC.into())));
}

#[test]
fn rejects_a_matcher_that_would_match_nothing() {
    for (text, cause) in [
        ("pods-.*", "LABEL=REGEX"),
        ("name=~pods", "no ~"),
        ("name=\"pods\"", "no quotes"),
        ("name!=db", "only letters"),
        ("name=a)|(b", "unopened group"),
    ] {
        assert!(text.parse::<Matcher>().unwrap_err().contains(cause), "{text}");
    }
}

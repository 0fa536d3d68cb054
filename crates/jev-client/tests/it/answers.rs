use canon_hash::{Value, json};
use jev_client::{Answers, Error, Question, Reply, Request, Verdict};
use testkit::jev;

fn check(request: &Request, body: &str) -> Result<Answers, Error> {
    let body = canon_hash::parse_non_finite(body.as_bytes()).unwrap();
    Reply {
        body,
        request_id: None,
    }
    .check(request)
}

fn check_one(question: Question, answer: &str) -> Result<Answers, Error> {
    let request = Request::new("m", "s").ask("q", question);
    check(
        &request,
        &format!(r#"{{"model":"m","answers":{{"q":{answer}}}}}"#),
    )
}

fn choice() -> Question {
    Question::choice("?", [("z", "last"), ("a", "first")])
}

fn score() -> Question {
    Question::score("?", ["low", "middle", "high"])
}

#[test]
fn questions_keep_their_order_and_unknown_fields() {
    let request = Request::new("m", "s")
        .ask("2", choice().with("new", 1.0))
        .ask("1", score());
    assert_eq!(
        request.to_value().to_string(),
        concat!(
            r#"{"model":"m","state":"s","questions":{"2":{"type":"choice","instructions":"?","#,
            r#""criteria":{"z":"last","a":"first"},"new":1.0},"#,
            r#""1":{"type":"score","instructions":"?","criteria":["low","middle","high"]}}}"#
        )
    );
}

#[test]
fn recorded_replies_are_good_answers() {
    let request = Request::new("m", "s").ask("clarity", score());
    let answers = check(&request, jev::RECORDED_SCORE).unwrap();
    let clarity = answers.get("clarity").unwrap();
    assert_eq!(clarity.verdict(), &Verdict::Score(0.16));
    assert_eq!(clarity.probability("0"), Some(0.84));
    assert_eq!(clarity.fields()["confidence"].as_f64(), Some(0.76));

    let options = ["supported", "insufficient", "contradicted"].map(|name| (name, Value::Null));
    let request = Request::new("m", "s")
        .ask("support", Question::choice("?", options))
        .ask("quality", score())
        .ask("true", Question::noul("?"));
    let answers = check(&request, jev::RECORDED_OPENROUTER).unwrap();
    assert_eq!(answers.noul("true"), Some(0.88));
    assert_eq!(
        answers.get("support").unwrap().probability("contradicted"),
        Some(0.0)
    );
}

#[test]
fn an_unanswered_question_is_named() {
    let request = Request::new("m", "s").ask("other", Question::noul("?"));
    for body in [jev::RECORDED_SCORE, "{}", "[]", r#"{"answers":null}"#] {
        let error = check(&request, body).unwrap_err();
        assert_eq!(error.to_string(), r#"Jev's answer to "other" is missing"#);
    }
}

#[test]
fn an_answer_out_of_range_or_of_another_kind_never_passes() {
    let noul = || Question::noul("?");
    for (question, answer) in [
        (noul(), "null"),
        (noul(), "0.5"),
        (noul(), r#"{"type":"noul"}"#),
        (noul(), r#"{"type":"noul","noul":1.01}"#),
        (noul(), r#"{"type":"noul","noul":-0.01}"#),
        (noul(), r#"{"type":"noul","noul":NaN}"#),
        (noul(), r#"{"type":"noul","noul":"0.1"}"#),
        (noul(), r#"{"type":"noul","noul":false}"#),
        (noul(), r#"{"type":"unsupported","noul":0}"#),
        (choice(), r#"{"type":"choice","choice":"b"}"#),
        (choice(), r#"{"type":"choice","choice":"a","confidence":2}"#),
        (
            choice(),
            r#"{"type":"choice","choice":"a","probabilities":{"a":1.5}}"#,
        ),
        (
            choice(),
            r#"{"type":"choice","choice":"a","probabilities":{"b":0.5}}"#,
        ),
        (
            choice(),
            r#"{"type":"choice","choice":"a","probabilities":[1]}"#,
        ),
        (score(), r#"{"type":"score","score":2.01}"#),
        (
            score(),
            r#"{"type":"score","score":1,"probabilities":{"3":1}}"#,
        ),
        (noul().with("type", "box"), r#"{"type":"unsupported"}"#),
    ] {
        let error = check_one(question, answer).unwrap_err();
        assert_eq!(error.code(), "jev_bad_answer", "{answer}");
    }
}

#[test]
fn bounds_and_a_gateways_fall_back_answer_pass() {
    for (question, answer) in [
        (Question::noul("?"), r#"{"type":"noul","noul":0}"#),
        (Question::noul("?"), r#"{"type":"noul","noul":1}"#),
        (
            score(),
            r#"{"type":"score","score":2,"legend":["a","b","c"]}"#,
        ),
        (
            choice(),
            r#"{"type":"choice","choice":"a","confidence":0,"probabilities":{}}"#,
        ),
    ] {
        assert!(check_one(question, answer).is_ok(), "{answer}");
    }
}

#[test]
fn an_unknown_question_type_passes_through() {
    let question = Question::noul("?").with("type", "box");
    let answers = check_one(question, r#"{"type":"box","box":{"top":0.1}}"#).unwrap();
    let answer = answers.get("q").unwrap();
    assert_eq!(answer.verdict(), &Verdict::Other);
    assert_eq!(answer.fields()["box"], json!({"top": 0.1}));
}

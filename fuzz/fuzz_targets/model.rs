//! A request that is read and written back is unchanged, and a reply does not depend on where it is cut.
#![no_main]

use detect::Kinds;
use llm_wire::{Api, Reply, Request, Ruling};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for api in [Api::Chat, Api::Responses, Api::Messages] {
        if let Ok(mut request) = Request::parse(api, bytes) {
            let before = request.body().clone();
            for mut part in request.parts().unwrap_or_default() {
                let content = part.read();
                part.write(content);
            }
            request.keep_tools(|_| true);
            assert_eq!(*request.body(), before);
        }
        let mut whole = reply(api);
        if whole.read_body(bytes).is_ok() {
            refuse_all(whole);
        }
        assert_eq!(relay(api, bytes, 1), relay(api, bytes, usize::MAX));
    }
});

fn reply(api: Api) -> Reply {
    let request = Request::parse(api, br#"{"model": "m"}"#).unwrap();
    let values = [("<EMAIL_k3f9x2ab>".into(), "a@example.com".into())];
    Reply::to(&request, Some(Kinds::ALL), values.into())
}

fn relay(api: Api, stream: &[u8], piece_bytes: usize) -> Option<String> {
    let (mut reply, mut output) = (reply(api), String::new());
    for piece in stream.chunks(piece_bytes) {
        reply.read_stream(piece, &mut output).ok()?;
    }
    Some(output + &refuse_all(reply))
}

fn refuse_all(reply: Reply) -> String {
    let texts = reply.texts().map(Into::into).collect();
    let rulings = reply
        .calls()
        .map(|_| Ruling::Refused("No.".into()))
        .collect();
    reply.finish(texts, rulings)
}

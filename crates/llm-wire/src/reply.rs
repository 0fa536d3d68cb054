//! A reply on its way to the client.
//!
//! Text is passed on as it arrives, less what might still turn out to be part of a value. From the
//! first tool call, or the first sign of the end, every event is held. [`Reply::finish`] writes
//! them once the reply is whole and judged, so a stream that breaks off delivers no call.

use std::collections::BTreeMap;
use std::mem::take;

use canon_hash::{Map, Value};
use detect::{Kinds, StreamRedactor};

use crate::json::Members;
use crate::restore::Restorer;
use crate::sse::Decoder;
use crate::{Api, Call, Error, Request, Ruling, responses};

/// The last event of a Chat Completions stream, which is not JSON.
pub(crate) const DONE: &str = "[DONE]";

/// How many texts, calls and items a reply may have. Each takes memory, and a call a Decision.
const MAX_PIECES: usize = 10_000;

/// Where a text or a call is: in which choice, block or item, and where inside that.
pub(crate) type Place = (u64, u64);

/// A reply, streamed or not. The caller bounds how many bytes it is given.
pub struct Reply {
    api: Api,
    /// What is masked as text streams. With `None`, all of it waits for [`Reply::finish`].
    masks: Option<Kinds>,
    /// What each placeholder stands for, as it is written in the text.
    values: BTreeMap<String, String>,
    is_json: bool,
    decoder: Decoder,
    /// As JSON text, which takes a fraction of a tree's memory.
    held: Vec<String>,
    body: Option<Value>,
    failure: Option<Value>,
    id: Option<String>,
    model: Option<String>,
    usage: Map,
    texts: BTreeMap<Place, Text>,
    pub(crate) calls: Vec<HeldCall>,
    pub(crate) item_ids: Vec<String>,
    pub(crate) progress: Progress,
    /// Whether the client's text is known to differ from the model's.
    pub(crate) is_changed: bool,
    pub(crate) hides_usage: bool,
    /// How many blocks or items have been read.
    pub(crate) items: u64,
    /// How many events have been written.
    sent: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Streaming,
    Holding,
    /// The model has stopped, and the stream may end here.
    Stopped,
    /// The stream's last event has come.
    Ended,
}

pub(crate) struct HeldCall {
    pub(crate) place: Place,
    pub(crate) call: Call,
    /// The block or item that it came in.
    pub(crate) item: Value,
    /// With the arguments as [`Call::spell`] writes them.
    pub(crate) ruling: Ruling,
    pub(crate) is_written: bool,
}

#[derive(Default)]
struct Text {
    written: String,
    /// How much of that has gone to the redactor.
    taken: usize,
    redactor: Option<Box<StreamRedactor>>,
    restorer: Restorer,
    shown: String,
    is_ended: bool,
}

impl Reply {
    /// The reply to `request`.
    ///
    /// Its text streams with the kinds in `masks` masked, or with `None` waits to be judged whole.
    /// Each placeholder among the keys of `values` becomes its value again, except inside a URL.
    pub fn to(
        request: &Request,
        masks: Option<Kinds>,
        mut values: BTreeMap<String, String>,
    ) -> Self {
        let is_json = request.wants_json();
        if is_json {
            for value in values.values_mut() {
                let quoted = Value::from(value.as_str()).to_string();
                *value = quoted.get(1..quoted.len() - 1).unwrap_or_default().into();
            }
        }
        // Masked as plain text, JSON could stop being JSON, and the tokens would repeat a value.
        let can_stream = |kinds: &Kinds| kinds.is_empty() || !(is_json || request.wants_tokens());
        Self {
            api: request.api(),
            masks: masks.filter(can_stream),
            values,
            is_json,
            decoder: Decoder::default(),
            held: Vec::new(),
            body: None,
            failure: None,
            id: None,
            model: None,
            usage: Map::new(),
            texts: BTreeMap::new(),
            calls: Vec::new(),
            item_ids: Vec::new(),
            progress: Progress::Streaming,
            is_changed: false,
            hides_usage: request.hides_usage,
            items: 0,
            sent: 0,
        }
    }

    /// Reads a reply that is not streamed.
    ///
    /// # Errors
    /// It is not in the API's form.
    pub fn read_body(&mut self, body: &[u8]) -> Result<(), Error> {
        let body = canon_hash::parse_strict(body)?;
        (self.masks, self.progress) = (None, Progress::Ended);
        if !self.note_failure(&body) {
            self.api.dialect().read(&body, self)?;
            self.body = Some(body);
        }
        self.check_size()
    }

    /// Reads the next bytes of a stream, and adds to `output` what the client may have now.
    ///
    /// # Errors
    /// An event is not in the API's form.
    pub fn read_stream(&mut self, bytes: &[u8], output: &mut String) -> Result<(), Error> {
        for event in self.decoder.push(bytes)? {
            if self.has_ended() || event.data.is_empty() {
                continue;
            }
            let mut data = parse_event(&event.data)?;
            if self.note_failure(&data) {
                continue;
            }
            self.api.dialect().read_event(&mut data, self)?;
            self.check_size()?;
            if self.progress == Progress::Streaming && self.masks.is_some() {
                self.write_event(data, output);
            } else {
                self.held
                    .push(data.as_str().map_or_else(|| data.to_string(), Into::into));
            }
        }
        Ok(())
    }

    /// Whether nothing more is to be read.
    pub fn has_ended(&self) -> bool {
        self.progress == Progress::Ended
    }

    /// Whether the model has stopped, so that a stream that ends here has not broken off.
    pub fn is_whole(&self) -> bool {
        self.progress >= Progress::Stopped
    }

    /// The provider's error, if it sent one in place of a reply or of the rest of one.
    pub fn failure(&self) -> Option<&Value> {
        self.failure.as_ref()
    }

    /// The provider's id for the reply.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The model that answered.
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    /// The provider's counts of tokens, if it gave any, with `total_tokens` in every API.
    pub fn usage(&self) -> Option<Map> {
        let counts = [
            "prompt_tokens",
            "completion_tokens",
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
            "output_tokens",
        ];
        let counts = counts
            .iter()
            .filter_map(|name| self.usage.get(*name)?.as_u64());
        let mut usage = self.usage.clone();
        if !usage.contains_key("total_tokens") {
            usage.insert(
                "total_tokens".into(),
                counts.reduce(u64::saturating_add)?.into(),
            );
        }
        Some(usage)
    }

    /// Each text that the model wrote.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.texts.values().map(|text| text.written.as_str())
    }

    /// Each call of a tool that the client would run.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().map(|held| &held.call)
    }

    /// The ids by which a later request can refer to the items of a stored reply.
    pub fn item_ids(&self) -> &[String] {
        &self.item_ids
    }

    /// The results of the refused calls. A stored reply still holds those calls, and the provider
    /// continues from it only with a result for each.
    pub fn owed(&self, rulings: &[Ruling]) -> Vec<Value> {
        let owed = |(held, ruling): (&HeldCall, &Ruling)| match ruling {
            Ruling::Refused(notice) => Some(responses::result(&held.item, notice)),
            Ruling::Allowed(_) => None,
        };
        self.calls.iter().zip(rulings).filter_map(owed).collect()
    }

    /// Returns the body, or the rest of the stream.
    ///
    /// `texts` take the place of [`Reply::texts`] unless those have streamed, and `rulings` are on
    /// [`Reply::calls`]. A text or call with no counterpart is left out.
    pub fn finish(mut self, texts: Vec<String>, rulings: Vec<Ruling>) -> String {
        if self.masks.is_none() {
            let mut judged = texts.into_iter();
            for text in self.texts.values_mut() {
                let judged = judged.next().unwrap_or_default();
                self.is_changed |= judged != text.written;
                text.written = judged;
            }
        }
        for (held, ruling) in self.calls.iter_mut().zip(rulings) {
            held.ruling = match ruling {
                Ruling::Allowed(args) => Ruling::Allowed(held.call.spell(&args)),
                refused => refused,
            };
        }
        if let Some(mut body) = self.body.take() {
            self.api.dialect().write(&mut body, &mut self);
            return body.to_string();
        }
        if self.api == Api::Chat && !self.has_ended() {
            self.held.push(DONE.into());
        }
        let mut output = String::new();
        for event in take(&mut self.held) {
            self.write_event(parse_event(&event).unwrap_or_default(), &mut output);
        }
        output
    }

    fn write_event(&mut self, event: Value, output: &mut String) {
        for mut event in self.api.dialect().write_event(event, self) {
            if self.api == Api::Responses {
                event.set("sequence_number", self.sent);
            }
            self.sent += 1;
            output.push_str(&self.api.encode(&event));
        }
    }

    fn check_size(&self) -> Result<(), Error> {
        match self.texts.len() + self.calls.len() + self.item_ids.len() {
            ..=MAX_PIECES => Ok(()),
            _ => Err(Error::Malformed(
                "it has over 10,000 texts, calls and items",
            )),
        }
    }

    fn note_failure(&mut self, event: &Value) -> bool {
        let failed = matches!(event.text("type"), "error" | "response.failed");
        if !failed && event["error"].is_null() {
            return false;
        }
        self.note(&event["response"]);
        let mut failure = event.clone();
        // Whatever the model had written by then is not judged.
        failure.remove("choices");
        failure.remove("output");
        if let Some(response) = failure.get_mut("response") {
            response.update("output", Value::Array(Vec::new()));
        }
        (self.failure, self.progress) = (Some(failure), Progress::Ended);
        true
    }

    /// Takes the id, model and counts from any object that has them.
    pub(crate) fn note(&mut self, object: &Value) {
        let given = |name| Some(object.text(name)).filter(|it| !it.is_empty());
        self.id = self.id.take().or_else(|| given("id").map(Into::into));
        self.model = self.model.take().or_else(|| given("model").map(Into::into));
        let counts = object["usage"].as_object().into_iter().flatten();
        let counts = counts.filter(|(_, count)| count.as_u64().is_some());
        self.usage
            .extend(counts.map(|(name, count)| (name.clone(), count.clone())));
    }

    pub(crate) fn reach(&mut self, progress: Progress) {
        self.progress = self.progress.max(progress);
    }

    pub(crate) fn add_call(&mut self, place: Place, call: Call, item: Value) {
        self.reach(Progress::Holding);
        self.calls.push(HeldCall {
            place,
            call,
            item,
            ruling: Ruling::Refused(String::new()),
            is_written: false,
        });
    }

    pub(crate) fn call_at(&mut self, place: Place) -> Option<&mut HeldCall> {
        self.calls.iter_mut().rev().find(|it| it.place == place)
    }

    pub(crate) fn add_text(&mut self, place: Place, piece: &str) {
        if !piece.is_empty() {
            self.texts.entry(place).or_default().written.push_str(piece);
        }
    }

    /// Takes a text that is given whole, unless it has already come in pieces.
    pub(crate) fn add_whole_text(&mut self, place: Place, text: &str) {
        if !self.texts.contains_key(&place) {
            self.add_text(place, text);
        }
    }

    /// The places of the texts that have not been shown to their end.
    pub(crate) fn open_texts(&self) -> Vec<Place> {
        let open = self.texts.iter().filter(|(_, text)| !text.is_ended);
        open.map(|(place, _)| *place).collect()
    }

    /// What more of a text may be shown: all the rest, if it `ends` here.
    pub(crate) fn show(&mut self, place: Place, ends: bool) -> String {
        let Some(text) = self.texts.get_mut(&place).filter(|it| !it.is_ended) else {
            return String::new();
        };
        let piece = text.written.get(text.taken..).unwrap_or_default();
        let mut piece = match self.masks.filter(|kinds| !kinds.is_empty()) {
            None => piece.to_owned(),
            Some(kinds) => {
                let new = || Box::new(StreamRedactor::new(kinds));
                text.redactor.get_or_insert_with(new).push(piece)
            }
        };
        piece.extend(text.redactor.take_if(|_| ends).map(|it| it.finish()));
        if !self.values.is_empty() {
            piece = (text.restorer).push(&piece, &self.values, self.is_json, ends);
        }
        (text.taken, text.is_ended) = (text.written.len(), ends);
        text.shown.push_str(&piece);
        piece
    }

    /// Replaces the text in `object`'s member `name`, if there is one, by all that is shown of it.
    pub(crate) fn show_whole(&mut self, place: Place, object: &mut Value, name: &str) {
        self.show(place, true);
        if object[name].as_str().is_some() {
            let shown = self.texts.get(&place).map(|text| text.shown.as_str());
            object.set(name, shown.unwrap_or_default());
        }
    }
}

fn parse_event(data: &str) -> Result<Value, Error> {
    if data == DONE {
        return Ok(DONE.into());
    }
    match canon_hash::parse_strict(data.as_bytes())? {
        event @ Value::Object(_) => Ok(event),
        _ => Err(Error::Malformed("an event is not an object")),
    }
}

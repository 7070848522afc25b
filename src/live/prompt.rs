//! One request to an imitated LLM API: its tokens, and the success that answers it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::endpoint::{Endpoint, Json};
use crate::server::TokenCount;

/// The usual rule of thumb for English. No tokenizer is run.
const CHARACTERS_PER_TOKEN: u64 = 4;
/// Keys whose values are markup or encoded media, rather than text.
const NOT_TEXT: [&str; 10] = [
    "role",
    "type",
    "cache_control",
    "image_url",
    "image",
    "source",
    "file_data",
    "input_audio",
    "inlineData",
    "inline_data",
];
const USUAL_DIMENSIONS: u64 = 1_536;
const MOST_DIMENSIONS: u64 = 4_096;
const MOST_EMBEDDINGS: usize = 2_048;

#[derive(Clone, Copy, Debug)]
pub(super) struct TokenCounts {
    pub input: u64,
    pub output: u64,
    pub max_output: u64,
}

impl TokenCounts {
    pub fn count(&self, which: TokenCount) -> u64 {
        match which {
            TokenCount::Input => self.input,
            TokenCount::Output => self.output,
            TokenCount::MaxOutput => self.max_output,
            TokenCount::InputAndOutput => self.input + self.output,
            TokenCount::InputAndMaxOutput => self.input.saturating_add(self.max_output),
            TokenCount::LargerOfInputAndMaxOutput => self.input.max(self.max_output),
        }
    }
}

/// All that the answer needs of a request, so that its body need not be kept while it waits.
pub(super) struct Prompt {
    endpoint: &'static Endpoint,
    pub tokens: TokenCounts,
    model: Value,
    /// For a streamed answer, whether each of the endpoint's events is wanted.
    events: Option<Vec<bool>>,
    embeddings: Option<Embeddings>,
}

struct Embeddings {
    count: usize,
    dimensions: usize,
    in_base64: bool,
}

impl Prompt {
    /// The answer has `usual_output` tokens, unless the request allows fewer.
    pub fn read(
        endpoint: &'static Endpoint,
        request: &Value,
        usual_output: u64,
    ) -> Result<Self, String> {
        let inputs = endpoint
            .input
            .iter()
            .filter_map(|pointer| request.pointer(pointer));
        let characters: u64 = inputs.map(characters_in).sum();
        let usual_output = if endpoint.embeds { 0 } else { usual_output };
        let max_output = max_output(endpoint, request)?.unwrap_or(usual_output);
        let streams =
            endpoint.body.is_none() || (request["stream"] == true && !endpoint.stream.is_empty());
        let is_set =
            |pointer: &String| request.pointer(pointer).is_some_and(|value| *value == true);
        let events = endpoint
            .stream
            .iter()
            .map(|event| event.only_if.as_ref().is_none_or(is_set));
        Ok(Self {
            endpoint,
            tokens: TokenCounts {
                input: characters.div_ceil(CHARACTERS_PER_TOKEN),
                output: usual_output.min(max_output),
                max_output,
            },
            model: request["model"].as_str().unwrap_or("retrystorm").into(),
            events: streams.then(|| events.collect()),
            embeddings: endpoint
                .embeds
                .then(|| Embeddings::read(request))
                .transpose()?,
        })
    }

    pub fn streams(&self) -> bool {
        self.events.is_some()
    }

    /// The body of its success: JSON, or server-sent events. `created` is in Unix seconds.
    pub fn answer(&self, id: u32, created: u64) -> String {
        let fill = |json: &Json| {
            json.0
                .fill_json(|placeholder| match placeholder.name.as_str() {
                    "id" => id.into(),
                    "created" => created.into(),
                    "model" => self.model.clone(),
                    "input" => self.tokens.input.into(),
                    "output" => self.tokens.output.into(),
                    "total" => self.tokens.count(TokenCount::InputAndOutput).into(),
                    _ => self
                        .embeddings
                        .as_ref()
                        .map_or(Value::Null, Embeddings::write),
                })
        };
        let Some(wanted) = &self.events else {
            return self.endpoint.body.as_ref().map(fill).unwrap_or_default();
        };
        let mut stream = String::new();
        for (event, _) in self
            .endpoint
            .stream
            .iter()
            .zip(wanted)
            .filter(|(_, is_wanted)| **is_wanted)
        {
            if let Some(name) = &event.name {
                stream += &format!("event: {name}\n");
            }
            stream += &format!("data: {}\n\n", fill(&event.data));
        }
        if let Some(end) = &self.endpoint.end {
            stream += &format!("data: {end}\n\n");
        }
        stream
    }
}

/// Leaves a stream's `events` up to its first token, and returns the rest.
#[cfg(feature = "serve")]
pub(super) fn split_after_first_token(events: &mut String) -> String {
    /// The text of every answer of an imitated API, as its events write it.
    const ONLY_TOKEN: &str = "\"ok\"";
    const END_OF_AN_EVENT: &str = "\n\n";
    let token = events.find(ONLY_TOKEN).unwrap_or(0);
    let end = events[token..]
        .find(END_OF_AN_EVENT)
        .map_or(0, |at| token + at + END_OF_AN_EVENT.len());
    events.split_off(end)
}

/// `serde_json` bounds the depth of what it parses, and so of this recursion.
fn characters_in(value: &Value) -> u64 {
    match value {
        Value::String(text) => text.chars().count() as u64,
        // A number in a list is one token, already encoded.
        Value::Array(items) if items.iter().all(Value::is_u64) => {
            items.len() as u64 * CHARACTERS_PER_TOKEN
        }
        Value::Array(items) => items.iter().map(characters_in).sum(),
        Value::Object(fields) => {
            let texts = fields
                .iter()
                .filter(|(key, _)| !NOT_TEXT.contains(&key.as_str()));
            texts.map(|(_, value)| characters_in(value)).sum()
        }
        _ => 0,
    }
}

fn max_output(endpoint: &Endpoint, request: &Value) -> Result<Option<u64>, String> {
    for pointer in &endpoint.max_output {
        if let Some(bound) = request.pointer(pointer).filter(|bound| !bound.is_null()) {
            let refusal = || format!("`{}` must be a whole number", &pointer[1..]);
            return bound.as_u64().ok_or_else(refusal).map(Some);
        }
    }
    Ok(None)
}

impl Embeddings {
    fn read(request: &Value) -> Result<Self, String> {
        let count = match &request["input"] {
            Value::Array(inputs) if !inputs.iter().all(Value::is_u64) => inputs.len(),
            _ => 1,
        };
        if count > MOST_EMBEDDINGS {
            return Err(format!(
                "`input` is past the limit of {MOST_EMBEDDINGS} items"
            ));
        }
        let dimensions = request["dimensions"].as_u64().unwrap_or(USUAL_DIMENSIONS);
        if !(1..=MOST_DIMENSIONS).contains(&dimensions) {
            return Err(format!("`dimensions` must be from 1 to {MOST_DIMENSIONS}"));
        }
        Ok(Self {
            count,
            dimensions: dimensions as usize,
            in_base64: request["encoding_format"] == "base64",
        })
    }

    /// Every input gets the same vector, of length 1.
    fn write(&self) -> Value {
        let mut vector = vec![0.0_f32; self.dimensions];
        vector[0] = 1.0;
        let embedding: Value = if self.in_base64 {
            let bytes: Vec<u8> = vector
                .iter()
                .flat_map(|number| number.to_le_bytes())
                .collect();
            BASE64_STANDARD.encode(bytes).into()
        } else {
            vector.into()
        };
        let item = |index| json!({ "object": "embedding", "index": index, "embedding": embedding });
        (0..self.count).map(item).collect()
    }
}

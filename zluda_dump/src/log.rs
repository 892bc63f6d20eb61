//! The three forms of the record of calls: text, JSON Lines, and a timeline for Perfetto.
//!
//! Calls are written when they return. Those still running follow as the files' tail, so that the
//! trace of a crash or a hang ends with them.

use std::io;
use std::path::Path;
use std::time::Duration;

use crate::line::Line;
use crate::sink::Sink;
use crate::value::{Parameter, Value};

const TIMELINE_END: &[u8] = b"\n]";

pub struct Record<'a> {
    pub thread: u32,
    /// Since the trace began.
    pub start: Duration,
    pub duration: Duration,
    pub name: &'static str,
    pub parameters: &'a [Parameter],
    pub arguments: &'a [Value<'a>],
    pub result: Value<'a>,
    /// A fact that the arguments only imply, with its key.
    pub detail: Option<(&'static str, &'a str)>,
}

/// A file, and what is about to be written to it.
struct Output {
    sink: Sink,
    line: Line,
    tail: Line,
}

impl Output {
    fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { sink: Sink::create(path)?, line: Line::default(), tail: Line::default() })
    }

    fn flush(&mut self) -> io::Result<()> {
        let written = self.sink.write(&self.line.0, &self.tail.0);
        self.line.0.clear();
        written
    }
}

pub struct Log {
    text: Output,
    json: Output,
    timeline: Output,
    /// The thread and name of each call that has not returned.
    running: Vec<(u32, &'static str)>,
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos() as u64
}

impl Log {
    pub fn create(folder: &Path, program: &str, driver: &str) -> io::Result<Self> {
        let mut log = Self {
            text: Output::create(&folder.join("calls.txt"))?,
            json: Output::create(&folder.join("calls.jsonl"))?,
            timeline: Output::create(&folder.join("timeline.json"))?,
            running: Vec::new(),
        };
        let Self { text, json, timeline, .. } = &mut log;
        let process = std::process::id();
        text.line.put("# ").quoted(program).put(" on ").quoted(driver);
        text.line.put("\n# seconds, thread, call, result, microseconds taken");
        json.line.put(r#"{"version":"#).number(trace_format::VERSION);
        json.line.put(r#","process":"#).number(process).put(r#","program":"#).quoted(program);
        json.line.put(r#","driver":"#).quoted(driver).put("}");
        timeline.line.put("[\n").put(r#"{"ph":"M","pid":1,"name":"process_name","args":{"name":"#);
        timeline.line.quoted(program).put("}}");
        timeline.tail.0.extend(TIMELINE_END);
        log.flush()?;
        Ok(log)
    }

    pub fn enter(&mut self, thread: u32, name: &'static str) -> io::Result<()> {
        self.running.push((thread, name));
        self.flush()
    }

    pub fn leave(&mut self, call: &Record) -> io::Result<()> {
        if let Some(index) = self.running.iter().rposition(|&(thread, _)| thread == call.thread) {
            self.running.remove(index);
        }
        self.begin_lines(call.thread, call.start);
        let (text, json) = (&mut self.text.line, &mut self.json.line);
        let (timeline, duration) = (&mut self.timeline.line, nanoseconds(call.duration));
        text.put(call.name).put("(");
        json.put(r#","duration_ns":"#).number(nanoseconds(call.duration));
        json.put(r#","call":""#).put(call.name).put(r#"","arguments":{"#);
        for (index, (parameter, &value)) in call.parameters.iter().zip(call.arguments).enumerate() {
            if index > 0 {
                text.put(", ");
                json.put(",");
            }
            text.put(parameter.name).put("=");
            json.put("\"").put(parameter.name).put("\":");
            text.value(json, value);
        }
        text.put(") = ").value(json.put(r#"},"result":"#), call.result);
        text.put(" <").fraction(duration / 100, 1).put(">");
        timeline.put(r#","ph":"X","dur":"#).fraction(duration, 3);
        timeline.put(r#","name":""#).put(call.name).put("\"");
        if let Some((key, detail)) = call.detail {
            let start = json.put(",").0.len();
            json.put("\"").put(key).put("\":").quoted(detail);
            timeline.put(r#","args":{"#).0.extend_from_slice(&json.0[start..]);
            timeline.put("}");
            text.put(" ").put(key).put(" ").0.extend_from_slice(&json.0[start + key.len() + 3..]);
        }
        json.put("}");
        timeline.put("}");
        self.flush()
    }

    /// Something that the driver or the tracer has to say.
    pub fn message(&mut self, thread: u32, time: Duration, message: &str) -> io::Result<()> {
        self.begin_lines(thread, time);
        let lines = message.lines().map(|line| line.replace(char::is_control, " "));
        self.text.line.put("# ").put(&lines.collect::<Vec<_>>().join("\n# "));
        self.json.line.put(r#","message":"#).quoted(message).put("}");
        self.timeline.line.put(r#","ph":"i","name":"#).quoted(message).put("}");
        self.flush()
    }

    pub fn close(&mut self) -> io::Result<()> {
        let outputs = [&mut self.text, &mut self.json, &mut self.timeline];
        outputs.into_iter().try_for_each(|output| output.sink.close(&output.tail.0))
    }

    fn begin_lines(&mut self, thread: u32, time: Duration) {
        let time = nanoseconds(time);
        self.text.line.put("\n").fraction(time / 1000, 6).put(" ").number(thread).put(" ");
        self.json.line.put("\n{\"thread\":").number(thread).put(r#","start_ns":"#).number(time);
        self.timeline.line.put(",\n{\"pid\":1,\"tid\":").number(thread);
        self.timeline.line.put(r#","ts":"#).fraction(time, 3);
    }

    fn flush(&mut self) -> io::Result<()> {
        let Self { text, json, timeline, running } = self;
        text.tail.0.clear();
        json.tail.0.clear();
        for &(thread, name) in &*running {
            text.tail.put("\nunfinished ").number(thread).put(" ").put(name);
            json.tail.put("\n{\"thread\":").number(thread);
            json.tail.put(r#","unfinished":""#).put(name).put("\"}");
        }
        text.flush()?;
        json.flush()?;
        if timeline.line.0.is_empty() { Ok(()) } else { timeline.flush() }
    }
}

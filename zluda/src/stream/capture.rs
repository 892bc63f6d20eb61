//! A stream's side of a capture, in which its work is recorded instead of run.
//!
//! A capture begins in one stream, and others join it by waiting for its events. A stream's lock
//! is taken before its recorder's.

use std::any::Any;
use std::sync::Arc;

use ext::cuda::*;

use super::{Kind, Stream, Streams};
use crate::context::captures::{self, Status};
use crate::operation::Operation;
use crate::{Result, invalid_value, require};

/// What a stream's next operation will depend on, in the recorder's own terms.
pub type Dependencies = Arc<dyn Any + Send + Sync>;

/// Takes the work of the streams in one capture.
pub trait Recorder: Any + Send + Sync {
    fn status(&self) -> &Status;
    fn record(&self, stream: &Stream, operation: Operation) -> Result;
    fn dependencies(&self, stream: &Stream) -> Result<Dependencies>;
    fn add_dependencies(&self, stream: &Stream, dependencies: &Dependencies) -> Result;
    /// Ends the capture as a failure.
    fn abandon(&self);
}

/// A place in a capture, which an event stands for.
#[derive(Clone)]
pub struct Point {
    recorder: Arc<dyn Recorder>,
    dependencies: Dependencies,
}

impl Point {
    /// The error for treating the event as one that runs.
    pub fn misuse(&self, invalidates: bool) -> CUresult {
        let status = self.recorder.status();
        if status.has_ended() {
            return invalid_value();
        }
        if invalidates {
            status.invalidate();
        }
        CUDA_ERROR_CAPTURED_EVENT
    }
}

impl Stream {
    /// That of the capture which the stream is part of, valid or not.
    pub fn recorder(&self) -> Option<Arc<dyn Recorder>> {
        let mut recorder = self.capture.lock();
        recorder.take_if(|recorder| recorder.status().has_ended());
        recorder.clone()
    }

    /// `begin` runs only if the stream can start a capture.
    pub fn start_recording(&self, begin: impl FnOnce() -> Result<Arc<dyn Recorder>>) -> Result {
        self.context.check()?;
        if self.kind == Kind::Legacy {
            return Err(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }
        let mut own = self.capture.lock();
        if own.as_ref().is_some_and(|recorder| !recorder.status().has_ended()) {
            return Err(CUDA_ERROR_ILLEGAL_STATE);
        }
        *own = Some(begin()?);
        Ok(())
    }

    /// Ends a capture that began in this stream, which is going away.
    pub(super) fn abandon_capture(&self) {
        if let Some(recorder) = self.recorder()
            && recorder.status().origin == self.id
        {
            recorder.abandon();
        }
    }

    pub fn is_capturing(&self) -> bool {
        self.recorder().is_some()
    }

    pub fn capture_status(&self) -> Result<CUstreamCaptureStatus> {
        if self.kind == Kind::Legacy && captures::any_is_open() {
            let blocking = self.context.part::<Streams>().of_kind(Kind::Blocking);
            if blocking.iter().any(|stream| stream.is_capturing()) {
                return Err(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
            }
        }
        Ok(match self.recorder() {
            None => CU_STREAM_CAPTURE_STATUS_NONE,
            Some(it) if it.status().is_invalidated() => CU_STREAM_CAPTURE_STATUS_INVALIDATED,
            Some(_) => CU_STREAM_CAPTURE_STATUS_ACTIVE,
        })
    }

    /// Where the stream stands in its capture, if it has one.
    pub fn capture_point(&self) -> Result<Option<Point>> {
        let Some(recorder) = self.recorder() else { return Ok(None) };
        Ok(Some(Point { dependencies: recorder.dependencies(self)?, recorder }))
    }

    /// Waits for a captured event, which makes the stream part of that capture.
    pub fn join_capture(&self, Point { recorder, dependencies }: Point) -> Result {
        let status = recorder.status();
        require!(!status.has_ended())?;
        if self.kind == Kind::Legacy {
            status.invalidate();
            return Err(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        }
        if let Some(other) = self.recorder()
            && other.status().id != status.id
        {
            other.status().invalidate();
            status.invalidate();
            return Err(CUDA_ERROR_STREAM_CAPTURE_MERGE);
        }
        recorder.add_dependencies(self, &dependencies)?;
        *self.capture.lock() = Some(recorder);
        Ok(())
    }

    /// Invalidates the stream's capture, and says whether it has one.
    pub fn invalidate_capture(&self) -> bool {
        self.recorder().inspect(|recorder| recorder.status().invalidate()).is_some()
    }

    /// For calls on this stream that cannot be recorded.
    pub fn refuse_in_capture(&self) -> Result {
        if self.invalidate_capture() { Err(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) } else { Ok(()) }
    }
}

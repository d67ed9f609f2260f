//! Shows on a terminal how far a long run has come, from the tracing spans.
//!
//! A span at the `INFO` level is a stage, and its `count` says how many functions it has. A finer
//! span is one function. The line is cleared whenever no stage is open, and messages and output are
//! written only then, so they never mix with it.

use indicatif::{ProgressBar, ProgressStyle};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

/// A run that ends sooner shows nothing.
const DELAY: Duration = Duration::from_millis(500);
const REFRESH: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub(super) struct Progress(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The open stages, outermost first.
    stages: Vec<Stage>,
    line: Option<ProgressBar>,
}

struct Stage {
    span: Id,
    label: String,
    done: u64,
    count: u64,
}

impl Progress {
    /// Starts the thread that draws, which ends with the process.
    pub(super) fn start() -> std::io::Result<Progress> {
        let (progress, start) = (Progress::default(), Instant::now());
        let shared = progress.clone();
        std::thread::Builder::new().spawn(move || {
            std::thread::sleep(DELAY);
            loop {
                shared.state().draw(start.elapsed());
                std::thread::sleep(REFRESH);
            }
        })?;
        Ok(progress)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn draw(&mut self, elapsed: Duration) {
        let Some(message) = self.message() else { return };
        let line = self.line.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
            ProgressBar::new_spinner().with_style(style).with_elapsed(elapsed)
        });
        line.set_message(message);
        line.tick();
    }

    fn message(&self) -> Option<String> {
        let Stage { done, count, .. } = *self.stages.last()?;
        let labels: Vec<_> = self.stages.iter().map(|it| &*it.label).collect();
        let stages = labels.join(": ");
        Some(if count > 0 { format!("{stages}, {done} of {count} functions") } else { stages })
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Progress {
    fn on_new_span(&self, attributes: &Attributes<'_>, span: &Id, _: Context<'_, S>) {
        if *attributes.metadata().level() == Level::INFO {
            let label = attributes.metadata().name().to_owned();
            let mut stage = Stage { span: span.clone(), label, done: 0, count: 0 };
            attributes.record(&mut stage);
            self.state().stages.push(stage);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let Some(span) = context.span(&id) else { return };
        let mut state = self.state();
        if *span.metadata().level() == Level::INFO {
            state.stages.retain(|stage| stage.span != id);
            if state.stages.is_empty() {
                state.line.take().inspect(ProgressBar::finish_and_clear);
            }
        } else if span.parent().is_none_or(|it| *it.metadata().level() == Level::INFO)
            && let Some(stage) = state.stages.last_mut()
        {
            stage.done += 1;
        }
    }
}

impl Visit for Stage {
    fn record_u64(&mut self, field: &Field, value: u64) {
        if field.name() == "count" {
            self.count = value;
        }
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "name" {
            self.label = format!("{} {value}", self.label);
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}

#[cfg(test)]
mod tests {
    use super::*;
    use tracing::{debug_span, info_span};
    use tracing_subscriber::layer::SubscriberExt;

    #[test]
    fn counts_each_function_of_the_innermost_stage_once() {
        let progress = Progress::default();
        let message = || progress.state().message();
        let subscriber = tracing_subscriber::registry().with(progress.clone());
        tracing::subscriber::with_default(subscriber, || {
            let outer = info_span!("outer").entered();
            let inner = info_span!("pass", name = "dce", count = 3usize).entered();
            debug_span!("function").in_scope(|| debug_span!("part").in_scope(|| ()));
            assert_eq!(message().unwrap(), "outer: pass dce, 1 of 3 functions");
            drop(inner);
            assert_eq!(message().unwrap(), "outer");
            drop(outer);
            assert_eq!(message(), None);
        });
    }
}

//! Stepping through earlier messages, as in a shell, without losing the draft.

#[derive(Default)]
pub struct Recall {
    /// The draft that was set aside, then the earlier messages. Empty while not recalling.
    texts: Vec<String>,
    position: usize,
    /// Whether the recalled text has been changed, so that stepping on would lose something.
    edited: bool,
}

impl Recall {
    pub fn earlier(
        &mut self,
        shown: String,
        history: impl FnOnce() -> Vec<String>,
    ) -> Option<String> {
        if self.position == 0 {
            self.texts = [vec![shown], history()].concat();
            self.edited = false;
        }
        self.step_to(self.position + 1)
    }

    pub fn later(&mut self) -> Option<String> {
        self.step_to(self.position.checked_sub(1)?)
    }

    pub fn edited(&mut self) {
        self.edited = true;
    }

    /// Returns the draft that was set aside, if any.
    pub fn finish(&mut self) -> String {
        let Self { texts, position, .. } = std::mem::take(self);
        texts.into_iter().next().filter(|_| position > 0).unwrap_or_default()
    }

    fn step_to(&mut self, position: usize) -> Option<String> {
        let text = self.texts.get(position).filter(|_| !self.edited)?;
        self.position = position;
        Some(text.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history() -> Vec<String> {
        vec!["second".into(), "first".into()]
    }

    #[test]
    fn stepping_back_and_forth_ends_at_the_draft() {
        let mut recall = Recall::default();
        assert_eq!(recall.earlier("draft".into(), history).unwrap(), "second");
        assert_eq!(recall.earlier("second".into(), history).unwrap(), "first");
        assert_eq!(recall.earlier("first".into(), history), None);
        assert_eq!(recall.later().unwrap(), "second");
        assert_eq!(recall.later().unwrap(), "draft");
        assert_eq!(recall.later(), None);
        assert_eq!(recall.finish(), "");
    }

    #[test]
    fn an_edited_message_stays_and_the_draft_returns_after_it() {
        let mut recall = Recall::default();
        recall.earlier("draft".into(), history);
        recall.edited();
        assert_eq!(recall.later(), None);
        assert_eq!(recall.finish(), "draft");
    }
}

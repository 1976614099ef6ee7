//! The default compactor, and what the loop lets any compactor do.

use harness_core::compact::{Compaction, HistoryEdit};

use crate::support::*;

#[tokio::test]
async fn calls_stay_with_their_results_and_the_users_words_stay_too() {
    for window in (2_500..4_000).step_by(137) {
        let rig = Rig::wordy(30, window);
        let run = rig.agent().build().unwrap().run("go");
        run.handle().steer("never push").unwrap();
        let outcome = run.await.unwrap();
        let said = outcome.new_messages().iter().filter(|message| !message.is_note());
        assert_eq!(said.count(), 2 + 30 * 4 + 1);
        for request in rig.model.requests() {
            assert!(
                request.messages().iter().map(Message::estimated_tokens).sum::<u64>() <= window
            );
            assert_eq!(texts(&request.messages()[..2]), ["go", "never push"]);
        }
        assert_eq!(mentions(&rig.sent(), "were dropped"), 1);
    }
}

#[tokio::test]
async fn a_request_refused_as_too_long_is_compacted_for_as_long_as_that_helps() {
    let too_long = || ModelError::new(ModelErrorKind::ContextTooLong, "too long");
    for (refusals, status) in [(1, Status::Answered), (50, Status::Failed)] {
        let rig = Rig::new((0..8).map(|n| act(n.to_string().repeat(900))));
        (0..refusals).fold(rig.model.clone(), |model, _| model.then_fail(too_long())).then(done());
        assert_eq!(go(rig.agent()).await.status(), status);
        assert!(rig.asked() < 20 && results(&rig.sent()).len() <= 4);
    }
}

struct FixedEdit(fn(usize) -> HistoryEdit);

#[async_trait]
impl Compactor for FixedEdit {
    fn is_due(&self, history: &Compaction) -> bool {
        history.messages().len() > 12
    }

    async fn compact(&self, history: &Compaction) -> Result<HistoryEdit, BoxError> {
        Ok(self.0(history.messages().len()))
    }
}

#[tokio::test]
async fn an_edit_that_would_break_the_history_is_refused_with_a_warning() {
    for compactor in [
        FixedEdit(|_| HistoryEdit::new().replace(1..3, [])),
        FixedEdit(|length| HistoryEdit::new().replace(0..length, [])),
        FixedEdit(|length| HistoryEdit::new().replace(1..length + 1, [])),
        FixedEdit(|_| HistoryEdit::new().replace(1..5, []).replace(1..5, [])),
        FixedEdit(|_| panic!("boom")),
    ] {
        let (events, outcome) =
            stream(Rig::wordy(6, 20_000).agent().compactor(compactor).build().unwrap().run("go"))
                .await;
        assert_eq!((outcome.status(), results(outcome.messages()).len()), (Status::Answered, 18));
        assert_has(warnings(&events)[0], "not compacted");
    }
}

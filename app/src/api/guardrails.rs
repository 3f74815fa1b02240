//! The rules that every request to a model passes.

#[cfg(feature = "ssr")]
use ongoing_control::{Caller, guardrails};
use ongoing_types::*;

operations! {
    "Guardrails"

    /// Gives each rule's action, and the organization's own patterns. For admins.
    GET "gateway/guardrails" 200
    fn get_guardrails() -> Guardrails = |control, caller: Caller| guardrails::get(control, caller);

    /// Changes the rules, from the next model request on. For admins.
    PATCH "gateway/guardrails" 200
    fn change_guardrails(; change: GuardrailsChange) -> Guardrails
        = |control, caller: Caller| guardrails::change(control, caller, change);

    /// Says what the rules would do to a text, which is neither stored nor sent on. For admins.
    POST "gateway/guardrails/try" 200
    fn try_guardrails(; trial: GuardrailTrial) -> GuardrailVerdict
        = |control, caller: Caller| guardrails::try_text(control, caller, trial);
}

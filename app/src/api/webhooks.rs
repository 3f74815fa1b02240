//! Webhook subscriptions and their deliveries.

#[cfg(feature = "ssr")]
use ongoing_control::{
    Caller,
    webhooks::{self, deliveries},
};
use ongoing_types::*;

operations! {
    "Webhooks"

    /// Lists the organization's subscriptions. For admins, like all that concerns one.
    GET "webhooks" 200
    fn list_webhooks() -> Page<Webhook> = |control, caller: Caller| webhooks::list(control, caller);

    /// Subscribes a URL to events from now on. Only this answer holds the `secret`. For admins.
    POST "webhooks" 201
    fn create_webhook(; webhook: NewWebhook) -> Webhook
        = |control, caller: Caller| webhooks::create(control, caller, webhook);

    /// Lists the kinds of events that can be subscribed to.
    GET "webhooks/kinds" 200
    fn list_event_kinds() -> Page<EventKind> = |_control, _caller: Caller| webhooks::list_kinds();

    /// Describes a subscription. For admins.
    GET "webhooks/{webhookId}" 200
    fn get_webhook(id: WebhookId) -> Webhook
        = |control, caller: Caller| webhooks::get(control, caller, &id);

    /// Changes a subscription's URL or kinds, or pauses or resumes it. For admins.
    PATCH "webhooks/{webhookId}" 200
    fn change_webhook(id: WebhookId; change: WebhookChange) -> Webhook
        = |control, caller: Caller| webhooks::change(control, caller, &id, change);

    /// Deletes a subscription with its deliveries, pending ones too. For admins.
    DELETE "webhooks/{webhookId}" 204
    fn delete_webhook(id: WebhookId) -> ()
        = |control, caller: Caller| webhooks::delete(control, caller, &id);

    /// Makes a new `secret`, which only this answer holds. For a day the old one signs too. For
    /// admins.
    POST "webhooks/{webhookId}/rotate-secret" 200
    fn rotate_webhook_secret(id: WebhookId) -> Webhook
        = |control, caller: Caller| webhooks::rotate_secret(control, caller, &id);

    /// Sends a signed message of the kind `webhook.test` at once, and says what came of it. For
    /// admins.
    POST "webhooks/{webhookId}/test" 200
    fn test_webhook(id: WebhookId) -> DeliveryAttempt
        = |control, caller: Caller| webhooks::send_test(control, caller, &id);

    /// Lists the last week's deliveries with their results, the newest first. For admins.
    GET "webhooks/{webhookId}/deliveries" 200
    fn list_deliveries(webhook: WebhookId; query: DeliveryQuery) -> Page<Delivery>
        = |control, caller: Caller| deliveries::list(control, caller, &webhook, query);

    /// Describes a delivery. For admins.
    GET "webhooks/{webhookId}/deliveries/{deliveryId}" 200
    fn get_delivery(webhook: WebhookId, id: DeliveryId) -> Delivery
        = |control, caller: Caller| deliveries::get(control, caller, &webhook, &id);

    /// Sends a delivery again under the same `webhook-id`, with another day of retries. For admins.
    POST "webhooks/{webhookId}/deliveries/{deliveryId}/redeliver" 202
    fn redeliver(webhook: WebhookId, id: DeliveryId) -> Delivery
        = |control, caller: Caller| deliveries::redeliver(control, caller, &webhook, &id);
}

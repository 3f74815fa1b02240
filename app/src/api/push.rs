//! Notifications by Web Push.

#[cfg(feature = "ssr")]
use ongoing_control::{Caller, push};
use ongoing_types::*;

operations! {
    "Notifications"

    /// Gives the key with which a browser subscribes at its push service.
    GET "push/key" 200
    fn get_push_key() -> PushKey = |control, _caller: Caller| push::key(control);

    /// Lists the devices on which the caller is notified.
    GET "push/subscriptions" 200
    fn list_push_subscriptions() -> Page<PushSubscription>
        = |control, caller: Caller| push::list(control, caller);

    /// Notifies a device of the caller's own threads, until the session or the key that makes this
    /// call ends. It replaces a subscription with the same endpoint, or of the same session.
    POST "push/subscriptions" 201
    fn create_push_subscription(; subscription: NewPushSubscription) -> PushSubscription
        = |control, caller: Caller| push::subscribe(control, caller, subscription);

    /// Changes what a device is told of.
    PATCH "push/subscriptions/{subscriptionId}" 200
    fn change_push_subscription(id: SubscriptionId; change: PushSubscriptionChange) -> PushSubscription
        = |control, caller: Caller| push::change(control, caller, &id, change);

    /// Stops notifying a device.
    DELETE "push/subscriptions/{subscriptionId}" 204
    fn delete_push_subscription(id: SubscriptionId) -> ()
        = |control, caller: Caller| push::unsubscribe(control, caller, &id);

    /// Sends a notification at once, and says what came of it.
    POST "push/subscriptions/{subscriptionId}/test" 200
    fn test_push_subscription(id: SubscriptionId) -> PushTest
        = |control, caller: Caller| push::send_test(control, caller, &id);
}

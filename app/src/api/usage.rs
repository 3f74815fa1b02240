//! The gateway's records, prices and budgets.

#[cfg(feature = "ssr")]
use ongoing_control::{
    Caller,
    usage::{budgets, prices, report, requests},
};
use ongoing_types::*;

operations! {
    "Usage"

    /// Lists the organization's requests to models, newest first. They are kept for 30 days.
    GET "gateway/requests" 200
    fn list_model_requests(; query: ModelRequestQuery) -> Page<ModelRequest>
        = |control, caller: Caller| requests::list(control, caller, query);

    /// Sums up requests, tokens and cost by day, model, thread and app.
    GET "gateway/usage" 200
    fn get_usage(; query: UsageQuery) -> UsageReport
        = |control, caller: Caller| report::get(control, caller, query);

    /// Lists the prices from which costs are worked out.
    GET "gateway/prices" 200
    fn list_prices() -> Page<Price> = |control, caller: Caller| prices::list(control, caller);

    /// Sets a model's price from now on, in place of one for the same model and provider. For admins.
    POST "gateway/prices" 201
    fn set_price(; price: NewPrice) -> Price
        = |control, caller: Caller| prices::set(control, caller, price);

    /// Removes a price. For admins.
    DELETE "gateway/prices/{priceId}" 204
    fn delete_price(id: PriceId) -> () = |control, caller: Caller| prices::delete(control, caller, &id);

    /// Lists the budgets, with what has been used of each.
    GET "gateway/budgets" 200
    fn list_budgets() -> Page<Budget> = |control, caller: Caller| budgets::list(control, caller);

    /// Sets a budget, in place of one for the same subject and period. For admins. At its cap,
    /// requests to models are refused with `budget_exceeded`, and a turn fails with that message. Under a spending
    /// cap, so is a model that has no price.
    POST "gateway/budgets" 201
    fn set_budget(; budget: NewBudget) -> Budget
        = |control, caller: Caller| budgets::set(control, caller, budget);

    /// Removes a budget. For admins.
    DELETE "gateway/budgets/{budgetId}" 204
    fn delete_budget(id: BudgetId) -> () = |control, caller: Caller| budgets::delete(control, caller, &id);
}

use crate::{Message, Spend};
use serde_json::Value;
use std::sync::Arc;
#[allow(dead_code)]
pub(crate) enum Entry {
    Message { message: Message },
    State { key: String, value: Arc<Value> },
    Spent { spend: Spend },
}

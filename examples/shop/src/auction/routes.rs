use actix_web::web::{Data, Json, Query, ServiceConfig};
use actix_web::{Result, get};
use serde::Deserialize;

use super::store::{Item, Store};
use crate::web::unavailable;

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    offset: u32,
    limit: Option<u8>,
}

pub fn add(app: &mut ServiceConfig, store: &Store) {
    app.app_data(Data::new(store.clone())).service(list);
}

#[get("/items")]
async fn list(store: Data<Store>, page: Query<Page>) -> Result<Json<Vec<Item>>> {
    Ok(Json(store.by_price(page.offset, page.limit.unwrap_or(50)).await.map_err(unavailable)?))
}

use actix_web::web::{Data, Json, Path, ServiceConfig};
use actix_web::{HttpResponse, Result, get, post};
use sea_orm::{ConnectionTrait, DatabaseConnection, FromQueryResult, raw_sql};
use serde::{Deserialize, Serialize};

use crate::cents::Cents;
use crate::web::unavailable;

#[derive(Serialize, FromQueryResult)]
struct Account {
    free: i64,
    held: i64,
    /// Each change to the customer's loyalty points, the oldest first.
    points: Vec<i64>,
}

#[derive(Deserialize)]
struct Deposit {
    amount: Cents,
}

pub fn add(app: &mut ServiceConfig, db: &DatabaseConnection) {
    app.app_data(Data::new(db.clone())).service(show).service(deposit);
}

#[get("/accounts/{customer}")]
async fn show(
    db: Data<DatabaseConnection>,
    customer: Path<String>,
) -> Result<Json<Option<Account>>> {
    let customer = customer.into_inner();
    let read = raw_sql!(
        Postgres,
        "SELECT coalesce((SELECT free FROM accounts WHERE customer = {customer}), 0) AS free,
                (SELECT coalesce(sum(amount), 0) FROM holds WHERE customer = {customer})::bigint AS held,
                ARRAY(SELECT change FROM points WHERE customer = {customer} ORDER BY id) AS points"
    );
    Ok(Json(Account::find_by_statement(read).one(&**db).await.map_err(unavailable)?))
}

#[post("/accounts/{customer}/deposits")]
async fn deposit(
    db: Data<DatabaseConnection>,
    customer: Path<String>,
    body: Json<Deposit>,
) -> Result<HttpResponse> {
    let (customer, Cents(amount)) = (customer.into_inner(), body.amount);
    let add = raw_sql!(
        Postgres,
        "INSERT INTO accounts VALUES ({customer}, {amount})
         ON CONFLICT (customer) DO UPDATE SET free = accounts.free + excluded.free"
    );
    db.execute_raw(add).await.map_err(unavailable)?;
    Ok(HttpResponse::NoContent().finish())
}

//! What one request, and all of them together, may take. No request can raise these.

use std::time::Duration;

/// Bytes in a body.
pub const BODY_BYTES: usize = 2 << 20;
/// Bytes in a request's headers.
pub const HEADER_BYTES: usize = 64 << 10;
/// Rows in a request to `/predict`.
pub const ROWS: usize = 10_000;
/// Rows in a request to `/explain`.
pub const EXPLAINED_ROWS: usize = 10;
/// Reason codes for a row.
pub const REASONS: usize = 20;
/// Evaluations that the searches of a request could take: the budget, for both sides of each unsure row.
pub const EVALUATIONS: u64 = 200_000_000;
/// Open connections. Further ones wait to be accepted.
pub const CONNECTIONS: usize = 256;
/// The time for a request's headers, which is also how long an idle connection is kept.
pub const IDLE: Duration = Duration::from_secs(75);
/// The time for a body to arrive.
pub const READING: Duration = Duration::from_secs(10);
/// The time for a request to wait its turn and be scored.
pub const WORKING: Duration = Duration::from_secs(20);
/// Characters in a token, at least.
pub const SHORTEST_TOKEN: usize = 16;

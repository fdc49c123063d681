//! What one request, and all of them together, may take. No request can raise these.

use std::time::Duration;

/// Bytes in a body.
pub const BODY_BYTES: usize = 2 << 20;
/// Bytes in a request's headers, which is also the size of each connection's buffer.
pub const HEADER_BYTES: usize = 16 << 10;
/// Rows in a request to `/predict`.
pub const ROWS: usize = 10_000;
/// Rows in a request to `/explain`.
pub const EXPLAINED_ROWS: usize = 10;
/// Plans that a request to `/recourse` may ask for: its rows, times the plans for each.
pub const PLANS: usize = 100;
/// Reason codes for a row.
pub const REASONS: usize = 20;
/// Evaluations that the searches of a request could take: the budget, for both sides of each unsure row.
pub const EVALUATIONS: u64 = 200_000_000;
/// Open connections. With the files that a process needs besides, they stay within the usual allowance of 1,024.
pub const CONNECTIONS: usize = 512;
/// Bytes in the bodies and the unwritten answers of all connections. As they come and go, the allocator keeps about
/// three times as much.
pub const HELD_BYTES: usize = 32 << 20;
/// A body or an answer up to this size always has room, as the number of connections bounds their sum.
pub const SMALL_BYTES: usize = 32 << 10;
/// Bytes that the system keeps for a connection whose client does not read. Left to itself, it keeps megabytes.
pub const SOCKET_BYTES: u32 = 128 << 10;
/// How long a client may keep the service waiting while another needs its place or its memory.
pub const PATIENCE: Duration = Duration::from_millis(250);
/// The time for a request's headers, which is also how long an idle connection is kept.
pub const IDLE: Duration = Duration::from_secs(75);
/// The time for a body to arrive.
pub const READING: Duration = Duration::from_secs(10);
/// The time for a request to wait its turn and be scored.
pub const WORKING: Duration = Duration::from_secs(20);
/// The time for a client to read its answer.
pub const WRITING: Duration = Duration::from_secs(20);
/// The time for the requests in hand once the service is told to stop. Docker kills a process after 10 s.
pub const STOPPING: Duration = Duration::from_secs(8);
/// Bytes in the body of a short request, beyond those of one row.
pub const SHORT_BYTES: usize = 2 << 10;
/// The work of a short request. Any other is long.
pub const SHORT_WORK: Duration = Duration::from_millis(100);
/// Long requests that are scored at once.
pub const LONG_AT_ONCE: usize = 4;
/// Long requests that are scored or wait their turn. The other connections are left for short ones.
pub const LONG_IN_HAND: usize = CONNECTIONS / 2;
/// Characters in a token, at least.
pub const SHORTEST_TOKEN: usize = 16;

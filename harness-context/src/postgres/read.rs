//! Reads a log in pages. No connection is kept between them, so a slow reader holds nobody up.

use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use harness_core::SessionId;
use harness_core::store::{ReadRequest, Record, Records, StoreError};

use super::database::Database;
use super::pool::get;

const PAGE_RECORDS: u64 = 512;
const PAGE_BYTES: i64 = 1 << 20;

/// Gives one row even if no record is wanted. `OFFSET 0` makes each range one scan of the index.
const PAGE: &str = "
    SELECT key, next, position, page.checkpoint, entry, bytes
    FROM harness_sessions LEFT JOIN LATERAL (
        SELECT record.*, sum(octet_length(entry)) OVER (ORDER BY position) AS bytes
        FROM unnest($3::bigint[], $4::bigint[]) AS wanted (start, stop), LATERAL (
            SELECT * FROM harness_records
            WHERE session = key AND position >= start AND position < stop OFFSET 0
        ) AS record
    ) AS page ON bytes - octet_length(entry) < $5
    WHERE id = $1 AND key = coalesce($2, key)
    ORDER BY position";

struct Reader {
    database: Arc<Database>,
    session: SessionId,
    /// Tells the session from a later one of the same id.
    key: Option<i64>,
    wanted: Vec<Range<u64>>,
}

pub(super) async fn stream(
    database: Arc<Database>,
    ReadRequest { session, ranges, .. }: ReadRequest,
) -> Result<Records, StoreError> {
    let mut reader = Reader { database, session, key: None, wanted: ranges };
    reader.keep(0..i64::MAX as u64);
    let first = reader.page().await?;
    let rest = stream::try_unfold(reader, |mut reader| async move {
        Ok(if reader.wanted.is_empty() { None } else { Some((reader.page().await?, reader)) })
    });
    let pages = stream::iter([Ok::<_, StoreError>(first)]).chain(rest);
    Ok(pages.map_ok(|page| stream::iter(page).map(Ok)).try_flatten().boxed())
}

impl Reader {
    async fn page(&mut self) -> Result<Vec<Record>, StoreError> {
        let (mut starts, mut stops, mut room) = (Vec::new(), Vec::new(), PAGE_RECORDS);
        for range in &self.wanted {
            let length = room.min(range.end - range.start);
            starts.push(range.start as i64);
            stops.push((range.start + length) as i64);
            room -= length;
            if room == 0 {
                break;
            }
        }
        let (pool, id) = (&self.database.pool, self.session.as_str());
        let rows = pool.query(PAGE, &[&id, &self.key, &starts, &stops, &PAGE_BYTES]).await?;
        let last = rows.last().ok_or_else(|| StoreError::not_found(&self.session))?;
        let read_to = match get::<Option<i64>>(last, "bytes")? {
            Some(PAGE_BYTES..) => get::<i64>(last, "position")? + 1,
            _ => stops.pop().unwrap_or_default(),
        };
        self.key = get(last, "key")?;
        self.keep(read_to as u64..get::<i64>(last, "next")? as u64);

        let mut records = Vec::new();
        for row in &rows {
            // Bytes that are not UTF-8 are damage, which a read skips.
            if let Some(entry) = get(row, "entry")?
                && let Ok(json) = String::from_utf8(entry)
            {
                let position = get::<i64>(row, "position")? as u64;
                records.push(Record::new(position, get(row, "checkpoint")?, json));
            }
        }
        Ok(records)
    }

    fn keep(&mut self, within: Range<u64>) {
        self.wanted.retain_mut(|range| {
            *range = range.start.max(within.start)..range.end.min(within.end);
            range.start < range.end
        });
    }
}

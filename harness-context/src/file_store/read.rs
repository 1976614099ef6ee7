//! Streaming the records in some ranges.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use futures::{StreamExt, TryStreamExt, stream};
use harness_core::store::{Record, Records, StoreError};

use super::disk::{Paths, blocking, cannot, identity};
use super::lines::Lines;
use super::scan::{Index, Scan};
use super::{header, lock};

/// How much one trip to a blocking thread reads.
const BATCH_BYTES: usize = 1 << 20;

pub(super) async fn stream(
    paths: Paths,
    ranges: Vec<Range<u64>>,
    index: Weak<Mutex<Index>>,
) -> Result<Records, StoreError> {
    let reader = blocking(move || Reader::open(paths, ranges, &index)).await?;
    let batches = stream::try_unfold(reader, async |mut reader| {
        if reader.ranges.is_empty() {
            return Ok(None);
        }
        blocking(move || {
            let batch = reader.batch().map_err(cannot("read", &reader.paths.log))?;
            Ok(Some((stream::iter(batch).map(Ok), reader)))
        })
        .await
    });
    Ok(batches.try_flatten().boxed())
}

struct Reader {
    paths: Paths,
    scan: Scan,
    ranges: VecDeque<Range<u64>>,
    index: Option<Arc<Mutex<Index>>>,
}

impl Reader {
    fn open(
        paths: Paths,
        ranges: Vec<Range<u64>>,
        index: &Weak<Mutex<Index>>,
    ) -> Result<Self, StoreError> {
        let file = paths.open_to_read()?;
        let start = header::read(&paths, &file)?.end;
        let metadata = file.metadata().map_err(cannot("read", &paths.log))?;
        let index = index
            .upgrade()
            .filter(|index| lock(index).file == (identity(&metadata), metadata.len()));
        // What is appended from here on is left out, as it might be read half written.
        let mut lines =
            Lines::new(file, start..metadata.len()).map_err(cannot("read", &paths.log))?;
        lines.trusted = index.as_ref().is_some_and(|index| lock(index).plain);
        Ok(Self { paths, scan: Scan::new(lines), ranges: ranges.into(), index })
    }

    fn batch(&mut self) -> io::Result<Vec<Record>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(range) = self.ranges.front()
        {
            if range.start > self.scan.next
                && let Some(mark) =
                    self.index.as_ref().and_then(|index| lock(index).before(range.start))
                && mark.position > self.scan.next
            {
                self.scan.seek(mark)?;
            }
            let Some((record, _)) = self.scan.record()? else {
                self.ranges.clear();
                break;
            };
            bytes += size_of::<Record>() + record.json.len();
            while self.ranges.pop_front_if(|range| range.end <= record.position).is_some() {}
            if self.ranges.front().is_some_and(|range| range.contains(&record.position)) {
                self.ranges.pop_front_if(|range| range.end == self.scan.next);
                batch.push(record);
            }
        }
        Ok(batch)
    }
}

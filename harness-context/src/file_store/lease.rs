//! The one writer of a log.

use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, Weak};

use harness_core::async_trait;
use harness_core::store::{Append, Head, Lease, OpenMode, OpenRequest, SessionInfo, StoreError};

use super::disk::{Locked, Paths, blocking, cannot, identity};
use super::header::{self, Header};
use super::lines::{self, Lines};
use super::lock;
use super::scan::{Index, Mark, Scan};

pub(super) struct FileLease {
    head: Arc<Mutex<Head>>,
    index: Weak<Mutex<Index>>,
    /// `None` once released. Work in progress holds this, so the lock outlasts an abandoned write.
    writer: Arc<tokio::sync::Mutex<Option<Writer>>>,
}

struct Writer {
    paths: Paths,
    file: Locked,
    head: Arc<Mutex<Head>>,
    index: Arc<Mutex<Index>>,
    /// What must be written for the next record to start on a new line.
    line_end: &'static [u8],
    folder_synced: bool,
}

impl FileLease {
    pub(super) fn open(paths: Paths, request: &OpenRequest) -> Result<Self, StoreError> {
        let writer = match request.mode {
            OpenMode::New => Writer::create(&paths, &request.info),
            OpenMode::Existing => Writer::open(&paths),
            OpenMode::Either => match Writer::open(&paths) {
                Err(StoreError::NotFound { .. }) => match Writer::create(&paths, &request.info) {
                    // Someone else has just created it, and so holds it.
                    Err(StoreError::Exists { .. }) => Err(StoreError::busy(&paths.id)),
                    created => created,
                },
                opened => opened,
            },
        }?;
        Ok(Self {
            head: writer.head.clone(),
            index: Arc::downgrade(&writer.index),
            writer: Arc::new(Some(writer).into()),
        })
    }

    pub(super) fn index(&self) -> Weak<Mutex<Index>> {
        self.index.clone()
    }

    async fn with_writer<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Writer) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let mut writer = self.writer.clone().lock_owned().await;
        blocking(move || match &mut *writer {
            Some(writer) => work(writer),
            None => Err(StoreError::backend("the session was closed; open it again")),
        })
        .await
    }
}

#[async_trait]
impl Lease for FileLease {
    fn head(&self) -> Head {
        lock(&self.head).clone()
    }

    async fn append(&self, append: Append) -> Result<(), StoreError> {
        self.with_writer(move |writer| writer.append(&append)).await
    }

    async fn attach(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        let name = name.to_owned();
        self.with_writer(move |writer| writer.paths.attach(&name, &content)).await
    }

    async fn release(&self) -> Result<(), StoreError> {
        self.writer.lock().await.take();
        Ok(())
    }
}

impl Writer {
    fn new(paths: &Paths, file: Locked, head: Head, index: Index) -> Self {
        let (head, index) = (Arc::new(head.into()), Arc::new(index.into()));
        Self { paths: paths.clone(), file, head, index, line_end: b"", folder_synced: false }
    }

    fn create(paths: &Paths, info: &SessionInfo) -> Result<Self, StoreError> {
        let file = paths.create(&header::encode(info)?)?;
        let metadata = file.metadata().map_err(cannot("create", &paths.log))?;
        let index = Index::new(identity(&metadata), metadata.len());
        Ok(Self::new(paths, file, Head::new(info.clone(), 0, None), index))
    }

    fn open(paths: &Paths) -> Result<Self, StoreError> {
        let file = paths.lock()?;
        let header = header::read(paths, &file)?;
        Self::scan_log(paths, file, header).map_err(cannot("read", &paths.log))
    }

    /// Reads the whole log, to find its end, its last checkpoint and its damage.
    fn scan_log(paths: &Paths, file: Locked, header: Header) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let mut index = Index::new(identity(&metadata), metadata.len());
        let mut head = Head::new(header.stored.info, 0, None);
        let mut scan = Scan::new(Lines::new(file.try_clone()?, header.end..metadata.len())?);
        while let Some((record, offset)) = scan.record()? {
            index.note(Mark { position: record.position, offset });
            if record.checkpoint {
                head.checkpoint = Some(record.position);
            }
        }
        index.plain = scan.lines.plain;
        let torn = scan.junk.is_some();
        head.next = scan.next + u64::from(torn);
        if header.lost {
            head.damage.push("The log's first line is lost, with its owner and labels.".into());
        }
        head.damage.extend(scan.into_damage());

        let mut last = [b'\n'];
        file.read_at(&mut last, metadata.len().saturating_sub(1))?;
        let line_end = match last {
            [b'\n'] => &b""[..],
            _ if torn => lines::SEAL,
            _ => b"\n",
        };
        Ok(Self { line_end, ..Self::new(paths, file, head, index) })
    }

    fn append(&mut self, Append { records, durable, .. }: &Append) -> Result<(), StoreError> {
        let next = lock(&self.head).next;
        let (file, length) = lock(&self.index).file;
        // An editor or `rm` ignores the lock, and what went to a file with no name would be lost.
        let named = self.paths.metadata()?.map(|named| (identity(&named), named.len()));
        if named != Some((file, length))
            || (next..).zip(records).any(|(next, record)| record.position != next)
        {
            return Err(StoreError::conflict(&self.paths.id));
        }

        let mut bytes = self.line_end.to_vec();
        let mut marks = Vec::with_capacity(records.len());
        for record in records {
            marks.push(Mark { position: record.position, offset: length + bytes.len() as u64 });
            lines::encode(record, &mut bytes)?;
        }
        if let Err(error) = self.write(&bytes, *durable) {
            // Should this fail too, the length is wrong and later appends are refused above.
            let _ = self.file.set_len(length);
            return Err(cannot("write", &self.paths.log)(error));
        }

        self.line_end = b"";
        let (mut head, mut index) = (lock(&self.head), lock(&self.index));
        index.file.1 += bytes.len() as u64;
        marks.into_iter().for_each(|mark| index.note(mark));
        head.next += records.len() as u64;
        if let Some(checkpoint) = records.iter().rfind(|record| record.checkpoint) {
            head.checkpoint = Some(checkpoint.position);
        }
        Ok(())
    }

    fn write(&mut self, bytes: &[u8], durable: bool) -> io::Result<()> {
        (&*self.file).write_all(bytes)?;
        if durable {
            self.file.sync_data()?;
            if !self.folder_synced {
                self.paths.sync_folder()?;
                self.folder_synced = true;
            }
        }
        Ok(())
    }
}

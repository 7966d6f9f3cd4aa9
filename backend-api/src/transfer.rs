//! Uploads and downloads. On the host a matrix is its columns, one after another, unless a method
//! says otherwise.

use zeroize::Zeroizing;

use crate::error::require;
use crate::raw::Op;
use crate::{Buffer, Encoding, Field, Queue, Result, Scalar, Source, View};

fn check_transfer(view: View<'_>, host_bytes: u64, encoding: Encoding) -> Result<()> {
    if encoding != Encoding::Stored {
        view.field("a view in canonical encoding")?;
    }
    let bytes = view.bytes();
    require!(host_bytes == bytes as u64, "the host has {host_bytes} bytes for a view of {bytes}");
    Ok(())
}

impl Queue {
    /// Fills `to` from `bytes`, which may be reused on return.
    pub fn upload(&self, to: View<'_>, bytes: &[u8], encoding: Encoding) -> Result<()> {
        self.upload_from(to, &bytes, encoding)
    }

    /// Fills `to` from a source, such as a range of a file.
    pub fn upload_from(&self, to: View<'_>, source: &dyn Source, encoding: Encoding) -> Result<()> {
        check_transfer(to, source.size(), encoding)?;
        let to = self.writable(to)?;
        if to.layout.is_empty() {
            return Ok(());
        }
        self.enter_strand(&Op::Clear(to))?;
        // SAFETY: the view is this queue's, and as long as the source.
        unsafe { self.raw.upload(to, source, encoding) }
    }

    /// Fills a view of field elements from a source that holds its rows, one after another.
    ///
    /// An upload crosses the bus while the queue's earlier work runs. So a wide matrix is best
    /// sent a group of columns at a time, with the work on each group enqueued behind it.
    pub fn upload_rows(&self, to: View<'_>, source: &dyn Source, encoding: Encoding) -> Result<()> {
        to.field("a view that is filled by rows")?;
        check_transfer(to, source.size(), encoding)?;
        let to = self.writable(to)?;
        if to.layout.is_empty() {
            return Ok(());
        }
        self.enter_strand(&Op::Clear(to))?;
        // SAFETY: the view is this queue's, and as long as the source.
        unsafe { self.raw.upload_rows(to, source, encoding) }
    }

    /// A new column that holds `values`.
    pub fn upload_scalars(&self, field: Field, values: &[Scalar], label: &str) -> Result<Buffer> {
        require!(values.iter().all(|v| v.field() == field), "{label} must all be in {field}");
        let mut bytes = Zeroizing::new(Vec::with_capacity(values.len() * field.bytes()));
        bytes.extend(values.iter().flat_map(Scalar::stored));
        let buffer = self.alloc(field, values.len(), 1, label)?;
        self.upload(buffer.view(), &bytes, Encoding::Stored)?;
        Ok(buffer)
    }

    /// Waits for all work on this queue, then reads `from`.
    pub fn download_into(&self, from: View<'_>, into: &mut [u8], encoding: Encoding) -> Result<()> {
        check_transfer(from, into.len() as u64, encoding)?;
        let from = self.readable(from)?;
        if from.layout.is_empty() {
            return self.finish();
        }
        self.join_strands()?;
        // SAFETY: this queue may read the view, which is as long as `into`.
        unsafe { self.raw.download(from, into, encoding) }?;
        self.release_shared();
        Ok(())
    }

    /// Waits for all work on this queue, then returns the bytes of `from`.
    pub fn download(&self, from: View<'_>, encoding: Encoding) -> Result<Vec<u8>> {
        let mut bytes = vec![0; from.bytes()];
        self.download_into(from, &mut bytes, encoding)?;
        Ok(bytes)
    }

    /// Waits for all work on this queue, then returns the field elements of `from`.
    pub fn download_scalars(&self, from: View<'_>) -> Result<Vec<Scalar>> {
        let field = from.field("a view that is read as scalars")?;
        let bytes = Zeroizing::new(self.download(from, Encoding::Stored)?);
        Ok(bytes.chunks_exact(field.bytes()).map(|cell| Scalar::from_stored(field, cell)).collect())
    }
}

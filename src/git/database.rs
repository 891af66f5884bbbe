//! The object database, as it can be read and written while git packs it.

use gix::hash::oid;
use gix::objs::{Data, Find, FindHeader, Header, Kind, Write};

use super::Repo;

/// Git deletes a loose object once it is in a pack, and then its folder if that is empty. If that comes
/// between two of gix's system calls, gix calls the object missing, and a walk would end there in silence.
#[derive(Clone, Copy)]
pub(super) struct Database<'a>(&'a gix::OdbHandle);

impl Repo {
    pub(super) fn database(&self) -> Database<'_> {
        Database(&self.gix.objects)
    }
}

impl Database<'_> {
    pub fn write(self, kind: Kind, bytes: &[u8], id: gix::ObjectId) -> gix::Result<gix::ObjectId> {
        let write = || self.0.write_buf_with_known_id(kind, bytes, id);
        std::iter::repeat_with(write).take(20).find(Result::is_ok).unwrap_or_else(write)
    }
}

impl Find for Database<'_> {
    fn try_find<'a>(&self, id: &oid, buffer: &'a mut Vec<u8>) -> gix::Result<Option<Data<'a>>> {
        match self.0.try_find(id, buffer)?.map(|found| (found.kind, found.object_hash)) {
            Some((kind, object_hash)) => Ok(Some(Data { kind, object_hash, data: buffer })),
            None => self.0.try_find(id, buffer),
        }
    }
}

impl FindHeader for Database<'_> {
    fn try_header(&self, id: &oid) -> gix::Result<Option<Header>> {
        self.0.try_header(id)?.map_or_else(|| self.0.try_header(id), |found| Ok(Some(found)))
    }
}

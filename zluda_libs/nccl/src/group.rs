//! Groups, in which a rank may send to itself. A collective needs no partner, and is queued at once.

use std::cell::RefCell;

use libs_core::{Address, Error, Result, Stream, require};

use crate::collectives::{element_type, queue_of};
use crate::communicator::find;
use crate::types::ncclComm_t;

struct Transfer {
    handle: ncclComm_t,
    address: u64,
    bytes: i64,
    stream: Stream,
}

#[derive(Default)]
struct Group {
    depth: u32,
    sends: Vec<Transfer>,
    receives: Vec<Transfer>,
}

thread_local! {
    static GROUP: RefCell<Group> = RefCell::default();
}

fn unmatched() -> Error {
    Error::unsupported("a send and its receive must be of one size, and in one group")
}

pub fn ncclGroupStart() -> Result {
    GROUP.with_borrow_mut(|group| group.depth += 1);
    Ok(())
}

pub fn ncclGroupEnd() -> Result {
    let ended = GROUP.with_borrow_mut(|group| {
        group.depth = group.depth.checked_sub(1).ok_or(Error::unsupported("no group is open"))?;
        Ok::<_, Error>((group.depth == 0).then(|| std::mem::take(group)))
    })?;
    let Group { sends, mut receives, .. } = ended.unwrap_or_default();
    for send in sends {
        let index =
            receives.iter().position(|it| it.handle == send.handle).ok_or_else(unmatched)?;
        let receive = Some(receives.remove(index))
            .filter(|it| it.bytes == send.bytes)
            .ok_or_else(unmatched)?;
        let [from, to] = [send.stream, receive.stream].map(|stream| queue_of(send.handle, stream));
        let (from, to) = (from?, to?);
        to.follow(&from)?;
        to.copy(receive.address, send.address, send.bytes)?;
        from.follow(&to)?;
    }
    if receives.is_empty() { Ok(()) } else { Err(unmatched()) }
}

fn post(
    is_send: bool,
    (buffer, count, data_type): (Address, i64, u32),
    peer: i32,
    handle: ncclComm_t,
    stream: Stream,
) -> Result {
    find(handle)?;
    require!(peer == 0);
    let transfer = Transfer {
        handle,
        address: buffer.address,
        bytes: count.saturating_mul(element_type(data_type)?.bytes()),
        stream,
    };
    GROUP.with_borrow_mut(|group| {
        if group.depth == 0 {
            return Err(unmatched());
        }
        if is_send { &mut group.sends } else { &mut group.receives }.push(transfer);
        Ok(())
    })
}

pub fn ncclSend(
    buffer: Address,
    count: i64,
    data_type: u32,
    peer: i32,
    handle: ncclComm_t,
    stream: Stream,
) -> Result {
    post(true, (buffer, count, data_type), peer, handle, stream)
}

pub fn ncclRecv(
    buffer: Address,
    count: i64,
    data_type: u32,
    peer: i32,
    handle: ncclComm_t,
    stream: Stream,
) -> Result {
    post(false, (buffer, count, data_type), peer, handle, stream)
}

//! The seccomp filter. A call made for another architecture, as by a 32-bit program, kills.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::SeccompCmpOp::{MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule,
};

const ALWAYS_REFUSED: &[i64] = &[
    // A ring opens sockets without the calls that this filter sees.
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    // The kernel's keyrings hold credentials.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // Memory and queues that are shared with the host's services, and have no path.
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];

/// Marks a call of x86-64's x32 interface, which has the same architecture but other numbers.
const X32: i64 = 0x4000_0000;
/// The part of a socket's type that is not flags.
const SOCKET_TYPE: u64 = 0xf;

pub(super) fn filter(network: bool) -> Result<BpfProgram, BackendError> {
    // A call is refused if all the conditions of any one rule hold, or if it has no rules.
    let mut refused: BTreeMap<_, _> = ALWAYS_REFUSED.iter().map(|&call| (call, vec![])).collect();

    // Resolvers ask netlink which addresses the machine has.
    let internet = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let sockets = if network { vec![family_is_none_of(&internet)?] } else { vec![] };
    refused.insert(libc::SYS_socket, sockets);

    // Runtimes talk to their children through pairs, but a datagram pair can send to any address.
    let of_type = |kind: i32| {
        SeccompRule::new(vec![SeccompCondition::new(1, Dword, MaskedEq(SOCKET_TYPE), kind as u64)?])
    };
    let foreign = family_is_none_of(&[libc::AF_UNIX])?;
    let pairs = vec![foreign, of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?];
    refused.insert(libc::SYS_socketpair, pairs);

    // Lowering another process's limits kills it as surely as a signal.
    let (another, sets) =
        (SeccompCondition::new(0, Dword, Ne, 0)?, SeccompCondition::new(2, Qword, Ne, 0)?);
    refused.insert(libc::SYS_prlimit64, vec![SeccompRule::new(vec![another, sets])?]);

    if cfg!(target_arch = "x86_64") {
        let twins: Vec<_> = refused.keys().map(|call| (call | X32, vec![])).collect();
        refused.extend(twins);
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let processor = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, processor)?.try_into()
}

fn family_is_none_of(families: &[i32]) -> Result<SeccompRule, BackendError> {
    let differs = |&family: &i32| SeccompCondition::new(0, Dword, Ne, family as u64);
    SeccompRule::new(families.iter().map(differs).collect::<Result<_, _>>()?)
}

//! Which addresses belong to the public internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Whether a request to `address` leaves this machine and the network that it is on.
pub(super) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_special = matches!(
        address.octets(),
        // "This network", which reaches the machine itself; multicast, reserved and broadcast.
        [0 | 224.., ..]
        // Carriers' and VPNs' shared space, protocol assignments, and test networks.
        | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
        // Azure's service for its own machines.
        | [168, 63, 129, 16]
    );
    !(is_special || address.is_private() || address.is_loopback() || address.is_link_local())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let inner = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address that they hold.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(inner(high, low))
        }
        // Teredo, and other protocol assignments.
        [0x2001, ..0x200, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

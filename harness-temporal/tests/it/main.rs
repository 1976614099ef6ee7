//! The tests in `temporal` need real servers, which `tests/services.sh` starts.

mod connecting;
mod temporal;

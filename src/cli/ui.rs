use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;

use clap::Args;

use super::messages::tell;
use super::signals::on_ctrl_c;
use crate::error::{Error, Result};
use crate::{Playground, Scenario};

const USUAL_PORT: u16 = 8430;

#[derive(Args)]
#[command(
    after_help = "The page changes no file: download the scenario to keep it. Ctrl-C stops the server."
)]
pub(super) struct Ui {
    /// The scenario to open on: a file, a saved result.json, or a shipped name
    #[arg(default_value = "herd")]
    scenario: PathBuf,
    /// The port on 127.0.0.1; 0 picks a free one [default: 8430, or a free one if that is taken]
    #[arg(long)]
    port: Option<u16>,
    /// Only print the address, and leave the browser alone
    #[arg(long)]
    no_open: bool,
}

impl Ui {
    pub fn execute(self) -> Result {
        let playground = Playground::opening_on(&Scenario::open(&self.scenario)?)?;
        let listener = self.listen()?;
        let address = listener
            .local_addr()
            .map_err(|error| Error::io("listen", &error))?;
        let stop = on_ctrl_c()?;
        tell(&format!("the playground is at http://{address}"));
        if !self.no_open && open::that_detached(format!("http://{address}")).is_err() {
            tell("no browser could be opened, so open that address yourself");
        }
        crate::ui::serve(&playground, listener, &stop)
            .map_err(|error| Error::io("serve the playground", &error))
    }

    fn listen(&self) -> Result<TcpListener> {
        let port = self.port.unwrap_or(USUAL_PORT);
        let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
            Err(error) if error.kind() == ErrorKind::AddrInUse && self.port.is_none() => {
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            }
            bound => bound,
        };
        listener.map_err(|error| Error::io(format_args!("listen on 127.0.0.1:{port}"), &error))
    }
}

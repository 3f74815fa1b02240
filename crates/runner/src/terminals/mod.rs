//! People's terminals. Each is a task that outlasts its connections, and the links that carry them.

pub mod busy;

mod history;
mod shell;

use std::{
    cell::{Cell, RefCell},
    io,
    rc::Rc,
};

use ongoing_link::{
    Stream,
    tunnel::{self, MAX_TERMINALS, NewTerminal, OwnTerminal, Refusal},
};
use ongoing_types::{ApiError, ErrorCode, Terminal, UserId};
use tokio::sync::mpsc;

use crate::pause;
use shell::Shell;

thread_local! {
    static OPEN: RefCell<Vec<Open>> = const { RefCell::new(Vec::new()) };
}

/// Dropping it closes the terminal.
struct Open {
    terminal: OwnTerminal,
    number: u8,
    exit_code: Rc<Cell<Option<i32>>>,
    viewers: mpsc::Sender<Stream>,
}

pub fn list(owner: &UserId) -> Vec<Terminal> {
    OPEN.with_borrow(|all| {
        all.iter().filter(|it| it.terminal.owner == *owner).map(Open::view).collect()
    })
}

/// It takes the place of its owner's terminals that have exited, and of anyone's if need be.
pub fn open(new: NewTerminal) -> Result<Terminal, ApiError> {
    if pause::is_on() {
        let message = "An app is running in this thread. Open a terminal when it is done.";
        return Err(ErrorCode::Conflict.because(message));
    }
    OPEN.with_borrow_mut(|all| {
        let is_full = all.len() >= MAX_TERMINALS;
        let is_own = |it: &Open| it.terminal.owner == new.terminal.owner;
        all.retain(|it| it.exit_code.get().is_none() || !(is_full || is_own(it)));
        if all.len() >= MAX_TERMINALS {
            let message = format!("A thread has at most {MAX_TERMINALS} terminals. Close one.");
            return Err(ErrorCode::Conflict.because(message));
        }
        let is_free = |number: &u8| !all.iter().any(|it| is_own(it) && it.number == *number);
        let number = (1..=u8::MAX).find(is_free).unwrap_or_default();

        let exit_code = Rc::new(Cell::new(None));
        let shell = Shell::start(&new, exit_code.clone()).map_err(|error| {
            ErrorCode::Unavailable.because(format!(
                "The shell could not start: {error}. If the sandbox has run out of processes or \
                 memory, put the thread to sleep first."
            ))
        })?;
        let (viewers, arriving) = mpsc::channel(1);
        tokio::task::spawn_local(shell.run(arriving));
        let open = Open { terminal: new.terminal, number, exit_code, viewers };
        let view = open.view();
        all.push(open);
        Ok(view)
    })
}

/// Says whether it was open.
pub fn close(terminal: &OwnTerminal) -> bool {
    OPEN.with_borrow_mut(|all| all.extract_if(.., |it| it.terminal == *terminal).count() > 0)
}

pub async fn attach(terminal: &OwnTerminal, mut stream: Stream) -> io::Result<()> {
    let viewers = OPEN.with_borrow(|all| {
        all.iter().find(|it| it.terminal == *terminal).map(|it| it.viewers.clone())
    });
    let Some(viewers) = viewers else {
        return tunnel::answer(&mut stream, Err(Refusal::Absent)).await;
    };
    tunnel::answer(&mut stream, Ok(())).await?;
    _ = viewers.send(stream).await;
    Ok(())
}

impl Open {
    fn view(&self) -> Terminal {
        let Self { terminal, number, exit_code, .. } = self;
        Terminal { id: terminal.id.clone(), number: *number, exit_code: exit_code.get() }
    }
}

//! Completion, `shell-init` and the man page, in the real programs.

use super::CHECKED;
use crate::support::{Ran, Shell, World, quoted, wait_until};

fn script(at: &Shell, shell: &str, text: &str) -> Ran {
    at.write("../script", text);
    at.sh(&format!("{shell} ../script")).exits(0)
}

#[test]
fn shell_init_moves_the_shell_in_and_out() {
    for (shell, load) in [
        ("bash", "source <(git progression shell-init bash)"),
        ("zsh", "source <(git progression shell-init zsh)"),
        ("fish", "git progression shell-init fish | source"),
    ] {
        let world = World::new();
        let alice = world.init("my repo", "").seed(CHECKED);
        let steps = "git progression -q admit fix -m Fix --review none >/dev/null; pwd
            git progression admit fix -m Again || echo refused
            cd src; echo two >app.txt; git commit -qam 'Fix it'
            git progression submit --run >/dev/null; pwd
            git progression admit next -m Next --queue >/dev/null; pwd
            git progression -C . --color never claim next >/dev/null; pwd";
        let (repo, worktrees) = (alice.dir.display(), world.path("my repo.progression"));
        let expected = format!("{0}/fix\nrefused\n{repo}\n{repo}\n{0}/next\n", worktrees.display());
        assert_eq!(script(&alice, shell, &format!("{load}\n{steps}")).stdout(), expected, "in {shell}");
        assert!(!worktrees.join("fix").exists());
    }
}

/// Types at the shell's prompt through a terminal, with the shell's own completion for git loaded.
#[test]
fn tab_completes_a_command_and_a_task_after_git_progression() {
    for (shell, load) in [
        (
            "bash --norc",
            "source /usr/share/bash-completion/completions/git; source <(git progression completions bash)",
        ),
        ("zsh -f", "autoload compinit; compinit -uD; source <(git progression completions zsh)"),
        ("zsh -f", "fpath+=$WORLD/share/zsh/site-functions; autoload compinit; compinit -uD"),
        ("fish", "git progression completions fish | source"),
    ] {
        let world = World::new();
        let alice = world.project(CHECKED).env("SHELL", "/bin/sh");
        alice.ok("admit fix-login -m Fix --queue");
        alice.ok("install-help --prefix ..");
        let terminal = Terminal(&alice);
        terminal.tmux(&format!("-f /dev/null new-session -d {}", quoted(shell))).exits(0);
        terminal.type_in(&format!("{load}; touch ../loaded\n"));
        wait_until("the shell has loaded it", || alice.has("../loaded"));
        terminal.type_in("git progression aban\tfix-\t\n");
        wait_until(&format!("{shell} runs the whole command"), || alice.task("fix-login")["phase"] == "abandoned");
    }
}

/// A tmux server of the test's own, which ends with the test.
struct Terminal<'a>(&'a Shell);

impl Terminal<'_> {
    fn tmux(&self, args: &str) -> Ran {
        self.0.sh(&format!("tmux -S \"$WORLD/tmux\" {args}"))
    }

    fn type_in(&self, keys: &str) {
        self.tmux(&format!("send-keys -l {}", quoted(keys))).exits(0);
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux("kill-server");
    }
}

#[test]
fn git_finds_the_man_page_beside_the_installed_program() {
    let world = World::new();
    let install =
        "mkdir -p prefix/bin && cp \"$(command -v git-progression)\" prefix/bin && PATH=$WORLD/prefix/bin:$PATH";
    let help = format!("{install} && git progression install-help >/dev/null 2>&1 && git progression --help");
    world.shell().sh(&help).exits(0).says("SYNOPSIS").says("admit");
}

# Runs N clones of one repository, each of which takes tasks until none is ready.
#
#   nomad job run -var remote=https://git.example.com/team/project.git \
#     -var email=runner@example.com -var runners=8 runners.nomad.hcl
#
# Each client needs git, git-progression, the agents and the project's tools on its PATH.
# Credentials come from Nomad variables, and are never part of the job:
#
#   nomad/jobs/progression          every item becomes an environment variable, such as an agent's
#                                   API key. GIT_TOKEN is the password for an HTTPS remote.
#   nomad/jobs/progression/runner   signing_key: the private SSH key of a signer with the role execute.

variable "remote" {
  type        = string
  description = "The repository's URL, without credentials."
}

variable "email" {
  type        = string
  description = "The email under which the runners act."
}

variable "runners" {
  type        = number
  default     = 2
  description = "How many clones to run."
}

variable "jobs" {
  type        = number
  default     = 2
  description = "How many tasks each clone works on at once."
}

variable "accept_commands" {
  type        = bool
  default     = false
  description = "Run the checks of unsigned contracts. Anyone who can push can then run commands on the clients."
}

variable "cpu" {
  type        = number
  default     = 2000
  description = "MHz for each clone."
}

variable "memory" {
  type        = number
  default     = 4096
  description = "MB for each clone."
}

job "progression" {
  type = "batch"

  group "runner" {
    count = var.runners

    # A runner that failed has nothing to resume: its tasks are in git.
    restart {
      attempts = 0
      mode     = "fail"
    }

    reschedule {
      attempts  = 0
      unlimited = false
    }

    task "run" {
      driver = "raw_exec"

      # The time that a stopped runner has to push its work and give its tasks up.
      kill_signal  = "SIGTERM"
      kill_timeout = "30s"

      env {
        REMOTE = var.remote
        EMAIL  = var.email
        FLAGS  = "--jobs ${var.jobs}${var.accept_commands ? " --accept-commands" : ""}"
      }

      config {
        command = "/bin/sh"
        args    = ["local/run.sh"]
      }

      template {
        destination = "local/run.sh"
        data        = <<-EOT
          set -eu
          cd "$NOMAD_TASK_DIR"
          git clone --quiet \
            --config credential.helper='!f() { echo username=x-access-token; echo "password=$GIT_TOKEN"; }; f' \
            --config user.name=Runner --config user.email="$EMAIL" -- "$REMOTE" clone
          cd clone
          key="$NOMAD_SECRETS_DIR/signing_key"
          if grep -q . "$key"; then
            git config gpg.format ssh
            git config user.signingKey "$key"
          fi

          git-progression run --all --claim $FLAGS &
          trap 'kill $!; wait $! || true; exit' INT TERM
          # Exit 3 says that a task waits for someone, which is no failure of the runner.
          wait $! || [ $? = 3 ]
        EOT
      }

      template {
        destination = "secrets/env"
        env         = true
        change_mode = "noop"
        data        = <<-EOT
          {{ if nomadVarExists "nomad/jobs/progression" }}
          {{ with nomadVar "nomad/jobs/progression" }}{{ range $name, $item := . }}
          {{ $name }}={{ $item.Value | toJSON }}
          {{ end }}{{ end }}
          {{ end }}
        EOT
      }

      template {
        destination = "secrets/signing_key"
        perms       = "600"
        change_mode = "noop"
        data        = <<-EOT
          {{ if nomadVarExists "nomad/jobs/progression/runner" -}}
          {{ with nomadVar "nomad/jobs/progression/runner" }}{{ .signing_key.Value | trimSpace }}{{ end }}
          {{- end }}
        EOT
      }

      resources {
        cpu    = var.cpu
        memory = var.memory
      }
    }
  }
}

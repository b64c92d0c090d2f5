# List the recipes
default:
    @just --list

# Build monitor, and investigate a sick program
demo:
    scripts/demo

# Install what the tests need, and run them
test *arguments:
    scripts/test {{ arguments }}

# Formatting, lints, types, licences and unused dependencies
lint:
    scripts/lint

# Everything that CI runs
ci:
    .ci/run

# Rewrite the golden reports and generated docs; read the diff afterwards
goldens:
    INSTA_UPDATE=always MONITOR_UPDATE_DOCS=1 scripts/test

# Type-check the macOS code
check-macos:
    scripts/check-platforms macos

# Type-check the code for 64-bit Arm Linux
check-aarch64:
    scripts/check-platforms aarch64

# Measure monitor beside its peers, on a quiet machine
bench *names:
    scripts/bench {{ names }}

# Fuzz one parser, or all, for some seconds each
fuzz target="all" seconds="60":
    scripts/fuzz {{ target }} {{ seconds }}

# Build the release archive and the .deb into dist/
dist:
    scripts/dist

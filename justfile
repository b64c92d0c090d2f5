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
    scripts/check-macos

# Run the Arm binary in a virtual machine, with cgroup v2 and Yama
test-vm:
    scripts/test-vm

# One CPU fault and one wait on every version of every runtime
matrix:
    VERSIONS=all scripts/test --workspace --test cli versions:: -- --nocapture

# Measure monitor beside its peers, on a quiet machine
bench *names:
    scripts/bench {{ names }}

# Count right and wrong answers on sick and healthy programs
accuracy *arguments:
    scripts/measure accuracy {{ arguments }}

# Compare the readers of Node, Ruby and PHP with those runtimes' own profilers
agreement:
    scripts/measure agreement

# Compare the shares of waits with what programs time themselves
shares:
    scripts/measure shares

# Measure what profiling costs a target, on a quiet machine
overhead *arguments:
    scripts/measure overhead {{ arguments }}

# Fuzz one parser, or all, for some seconds each
fuzz target="all" seconds="60":
    scripts/fuzz {{ target }} {{ seconds }}

# Build the static binaries, the archives, the .debs and the wheels into dist/
dist *architectures:
    scripts/dist {{ architectures }}

# Try this machine's binary and packages from dist/
test-dist:
    scripts/test-dist

# Run the commands of docs/guide.md, and write their output into it
guide:
    scripts/measure guide

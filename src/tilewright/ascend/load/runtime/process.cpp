// The child process: its limits, its end of the wire, and its last words after a crash.
#include "process.h"

#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace tilewright {

int64_t answers;
void (*beforeMessage)();
bool isWritingMessage;
uint64_t* history;

namespace {

constexpr int kMaxFiles = 1024, kMaxFrames = 48;
constexpr size_t kFlushAt = 16 << 10;

int socketToPython;
Chip chip;
char buffer[64 << 10];
size_t used;
char skipped[1024];  // few enough answers that Python never blocks in sending them
size_t skippedBytes;
const char* files[kMaxFiles];
int fileCount;

void PutUnhashed(char character) {
    if (used == sizeof buffer) Flush();
    buffer[used++] = character;
}

void PutText(const char* text, size_t length) {
    if (used + length > sizeof buffer) Flush();
    uint64_t hash = history ? *history : 0;
    char* const out = buffer + used;
    for (size_t n = 0; n < length; ++n) {
        out[n] = text[n];
        hash = (hash ^ uint8_t(text[n])) * 0x100000001b3;  // FNV-1a
    }
    used += length;
    if (history) *history = hash;
}

void PutText(const char* text) { PutText(text, strlen(text)); }
void PutCharacter(char character) { PutText(&character, 1); }

void PutInteger(int64_t value) {
    char digits[20];
    char *const end = digits + sizeof digits, *first = end;
    for (uint64_t rest = value < 0 ? -uint64_t(value) : value; rest || first == end; rest /= 10) {
        *--first = '0' + rest % 10;
    }
    if (value < 0) *--first = '-';
    PutText(first, end - first);
}

void Read(void* data, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = read(socketToPython, static_cast<char*>(data) + done, size - done);
        if (count <= 0) _exit(1);
        done += count;
    }
}

// A file's name is sent once, and from then on its number.
int FileNumber(const char* file) {
    for (int number = 0; number < fileCount; ++number) {
        if (files[number] == file) return number;
    }
    if (fileCount == kMaxFiles) return 0;
    PutText("File 0:0");
    Put(Wire(), file);
    PutCharacter('\n');
    files[fileCount] = file;
    return fileCount++;
}

[[noreturn]] void SayLastWords(const char* name, const char* text, int signal, void* address) {
    void* frames[kMaxFrames];
    const int count = backtrace(frames, kMaxFrames);
    const Wire wire;
    if (signal == SIGALRM) beforeMessage = nullptr;  // it may have come in the middle of that
    wire.Begin(name, Site());
    Put(wire, text), Put(wire, signal), Put(wire, intptr_t(address));
    for (int frame = 0; frame < count; ++frame) Put(wire, intptr_t(frames[frame]));
    wire.End();
    Flush();
    _exit(1);
}

void OnSignal(int signal, siginfo_t* info, void*) {
    if (signal == SIGALRM) PutCharacter('\n');  // it may have come in the middle of a line
    SayLastWords("Crash", "", signal, info->si_addr);
}

void Limit(int resource, rlim_t value) {
    const rlimit limit{value, value};
    setrlimit(resource, &limit);
}

// Runs before the static initialisers of the foreign code, which can crash as well.
__attribute__((constructor(101))) void Start() {
    char* settings = getenv("TILEWRIGHT_CHILD");
    if (!settings) _exit(2);
    const auto next = [&] { return strtoll(settings, &settings, 10); };
    socketToPython = next();
    fcntl(socketToPython, F_SETFD, FD_CLOEXEC);  // a command that the code runs must not hold it open
    Limit(RLIMIT_DATA, next());
    Limit(RLIMIT_CPU, next());  // ends an endless loop even if Python has gone
    Limit(RLIMIT_CORE, 0);
    Limit(RLIMIT_FSIZE, next());
    chip = {next(), next(), next(), next(), next()};
    setvbuf(stdout, nullptr, _IOLBF, 0);

    void* frame;
    backtrace(&frame, 1);  // loads the unwinder, which a signal handler must not do
    static char stack[256 << 10];
    stack_t own{};
    own.ss_sp = stack, own.ss_size = sizeof stack;
    sigaltstack(&own, nullptr);
    struct sigaction action{};
    action.sa_sigaction = OnSignal, action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM}) {
        sigaction(number, &action, nullptr);
    }
    signal(SIGXFSZ, SIG_IGN);
    atexit(Flush);
}

}  // namespace

void Flush() {
    for (size_t sent = 0; sent < used;) {
        const ssize_t count = write(socketToPython, buffer + sent, used - sent);
        if (count <= 0) _exit(1);
        sent += count;
    }
    used = 0;
}

bool SkipAnswer(size_t size) {
    if (skippedBytes + size > sizeof skipped) return false;
    skippedBytes += size;
    return true;
}

void Receive(void* data, size_t size) {
    Flush();
    Read(skipped, skippedBytes);
    skippedBytes = 0;
    Read(data, size);
    ++answers;
}

void Wire::Begin(const char* name, Site site) const {
    if (beforeMessage) beforeMessage();
    isWritingMessage = true;
    const int file = FileNumber(site.file);
    PutText(name), PutCharacter(' '), PutInteger(file), PutCharacter(':'), PutInteger(site.line);
}

void Wire::Token(const char* tag, std::initializer_list<int64_t> values) const {
    PutCharacter(' '), PutText(tag);
    char separator = ':';
    for (int64_t value : values) PutCharacter(separator), PutInteger(value), separator = ',';
}

void Wire::Bytes(const void* data, size_t size) const {
    PutText(" Bytes:");
    for (size_t index = 0; index < size; ++index) {
        const uint8_t byte = static_cast<const uint8_t*>(data)[index];
        PutUnhashed("0123456789abcdef"[byte >> 4]), PutUnhashed("0123456789abcdef"[byte & 15]);
    }
}

void Wire::End() const {
    PutCharacter('\n');
    isWritingMessage = false;
    if (used >= kFlushAt) Flush();
}

void Missing(const char* what) { SayLastWords("Missing", what, 0, nullptr); }

const Chip& TheChip() { return chip; }

}  // namespace tilewright

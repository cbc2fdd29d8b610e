// A stand-in for the CUDA driver and for NVRTC, with the calls that the host code makes. It compiles kernels with
// the system's C++ compiler. Memory starts as NaN and ends at a guard page, so that a stray read shows. A copy on a
// second stream is put off until something waits for it, so that a missing wait shows too.

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <dlfcn.h>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, NOT_FOUND = 500, LAUNCH_FAILED = 719 };
enum { PROCESSOR_COUNT = 16, CAPABILITY_MAJOR = 75, POOLS_SUPPORTED = 115 };
enum { POOL_RESERVED_BYTES = 5, POOL_USED_BYTES = 7 };

struct Program { std::string source, library; };
struct Function { void *module, *address; };
struct Block { size_t bytes; bool is_pooled; };
struct Copy { void* to; const void* from; size_t bytes; };
// The number of put-off copies that come before it.
using Event = size_t;

static std::map<uintptr_t, Block> blocks;
static std::deque<Copy> put_off;
static size_t copies_made, compilations;
static int64_t pool_used, pool_reserved;
static thread_local void* current;
static std::recursive_mutex driver;
#define LOCK const std::lock_guard lock(driver)

extern "C" {
// Tests set these.
int64_t driver_version = 12020, capability = 9, cards = 1, memory = 1ll << 32, pools = 1, corrupts = 0;
// And read these. What a pool has reserved is used.
int64_t used = 0, launches = 0, allocations = 0, waits = 0, bytes_copied = 0, bytes_sent = 0;
}

static size_t mapped_bytes(size_t bytes) { return bytes / getpagesize() * getpagesize() + 2 * getpagesize(); }

static bool is_allocated(uintptr_t address, size_t bytes) {
    auto after = blocks.upper_bound(address);
    return current && after != blocks.begin() && (--after, address + bytes <= after->first + after->second.bytes);
}

static int allocate(uintptr_t* address, size_t bytes, bool is_pooled) {
    LOCK;
    if (!bytes || !current || (is_pooled && !pools)) return INVALID_VALUE;
    const int64_t more = is_pooled ? std::max<int64_t>(0, pool_used + bytes - pool_reserved) : bytes;
    if (used + more > memory) return OUT_OF_MEMORY;
    char* first = (char*)mmap(nullptr, mapped_bytes(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char* guard = first + mapped_bytes(bytes) - getpagesize();
    mprotect(guard, getpagesize(), PROT_NONE);
    memset(first, 0xff, guard - first);
    blocks[*address = uintptr_t(guard) - bytes] = {bytes, is_pooled};
    if (is_pooled) pool_used += bytes, pool_reserved += more;
    return used += more, ++allocations, SUCCESS;
}

static int release(uintptr_t address, bool is_pooled) {
    LOCK;
    if (!blocks.count(address) || blocks[address].is_pooled != is_pooled) return INVALID_VALUE;
    const size_t bytes = blocks[address].bytes;
    munmap((char*)address + bytes + getpagesize() - mapped_bytes(bytes), mapped_bytes(bytes));
    return blocks.erase(address), (is_pooled ? pool_used : used) -= bytes, SUCCESS;
}

static int wait_for(Event event) {
    LOCK;
    for (; copies_made < event; ++copies_made, put_off.pop_front()) {
        memcpy(put_off.front().to, put_off.front().from, put_off.front().bytes);
    }
    return SUCCESS;
}

extern "C" {
int cuDriverGetVersion(int* version) { return *version = driver_version, SUCCESS; }
int cuInit(unsigned) { return cards ? SUCCESS : NO_DEVICE; }
int cuGetErrorString(int, const char** text) { return *text = "stand-in", SUCCESS; }
int cuDeviceGet(int* device, int) { return *device = 0, SUCCESS; }
int cuDeviceGetName(char* name, int, int) { return strcpy(name, "Stand-in"), SUCCESS; }
int cuDeviceGetAttribute(int* value, int which, int) {
    return *value = which == CAPABILITY_MAJOR ? capability : which == POOLS_SUPPORTED ? pools : which == PROCESSOR_COUNT, SUCCESS;
}
int cuDevicePrimaryCtxRetain(void** context, int) { return *context = &blocks, SUCCESS; }
int cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
int cuCtxGetCurrent(void** context) { return *context = current, SUCCESS; }
int cuCtxSetCurrent(void* context) { return current = context, SUCCESS; }
int cuCtxSynchronize() { return SUCCESS; }

int cuStreamCreate(void** stream, unsigned) { return *stream = &put_off, SUCCESS; }
int cuStreamDestroy_v2(void*) { return SUCCESS; }
int cuStreamSynchronize(void*) { LOCK; return ++waits, current ? SUCCESS : INVALID_VALUE; }
int cuStreamWaitEvent(void* stream, Event* event, unsigned) { return stream ? SUCCESS : wait_for(*event); }
int cuEventCreate(Event** event, unsigned) { return *event = new Event(0), SUCCESS; }
int cuEventRecord(Event* event, void* stream) { LOCK; return *event = stream ? copies_made + put_off.size() : 0, SUCCESS; }
int cuEventSynchronize(Event* event) { return wait_for(*event); }
int cuEventDestroy_v2(Event* event) { return delete event, SUCCESS; }

int cuMemGetInfo_v2(size_t* free, size_t* total) { return *free = memory - used, *total = memory, SUCCESS; }
int cuMemAlloc_v2(uintptr_t* address, size_t bytes) { return allocate(address, bytes, false); }
int cuMemAllocAsync(uintptr_t* address, size_t bytes, void*) { return allocate(address, bytes, true); }
int cuMemFree_v2(uintptr_t address) { return release(address, false); }
int cuMemFreeAsync(uintptr_t address, void*) { return release(address, true); }
int cuMemHostAlloc(void** address, size_t bytes, unsigned) { return *address = malloc(bytes), SUCCESS; }
int cuMemFreeHost(void* address) { return free(address), SUCCESS; }

int cuDeviceGetDefaultMemPool(void** pool, int) { return *pool = &pool_used, pools ? SUCCESS : INVALID_VALUE; }
int cuMemPoolSetAttribute(void*, int, void*) { return SUCCESS; }
int cuMemPoolGetAttribute(void*, int which, int64_t* value) {
    LOCK;
    if (which != POOL_RESERVED_BYTES && which != POOL_USED_BYTES) return INVALID_VALUE;
    return *value = which == POOL_USED_BYTES ? pool_used : pool_reserved, SUCCESS;
}
int cuMemPoolTrimTo(void*, size_t) { LOCK; return used -= pool_reserved - pool_used, pool_reserved = pool_used, SUCCESS; }

int cuMemsetD8Async(uintptr_t address, unsigned char value, size_t bytes, void*) {
    LOCK;
    return is_allocated(address, bytes) ? (memset((void*)address, value, bytes), SUCCESS) : INVALID_VALUE;
}

int cuMemcpyHtoDAsync_v2(uintptr_t to, const void* from, size_t bytes, void* stream) {
    LOCK;
    if (!is_allocated(to, bytes)) return INVALID_VALUE;
    bytes_copied += bytes;
    if (stream) return put_off.push_back({(void*)to, from, bytes}), bytes_sent += bytes, SUCCESS;
    memcpy((void*)to, from, bytes);
    if (corrupts && bytes > 1000) memset((void*)to, 0x3e, 64);
    return SUCCESS;
}

int cuMemcpyDtoHAsync_v2(void* to, uintptr_t from, size_t bytes, void*) {
    LOCK;
    return is_allocated(from, bytes) ? (memcpy(to, (void*)from, bytes), bytes_copied += bytes, SUCCESS) : INVALID_VALUE;
}

int cuModuleLoadData(void** module, const char* path) { return (*module = dlopen(path, RTLD_NOW)) ? SUCCESS : NOT_FOUND; }
int cuModuleUnload(void*) { return SUCCESS; }
int cuModuleGetFunction(Function** function, void* module, const char* name) {
    LOCK;
    static std::map<void*, Function> functions;
    void* address = dlsym(module, (std::string("call_") + name).c_str());
    return *function = &(functions[address] = {module, address}), address ? SUCCESS : NOT_FOUND;
}

int cuLaunchKernel(Function* function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned, unsigned,
                   unsigned, void*, void** arguments, void**) {
    LOCK;
    if (!x || !y || !z || y > 65535 || z > 65535 || !current) return INVALID_VALUE;
    auto emulate = (bool (*)(void*, void**, unsigned, unsigned, unsigned, unsigned))dlsym(function->module, "emulate");
    return ++launches, emulate(function->address, arguments, x, y, z, threads) ? SUCCESS : LAUNCH_FAILED;
}

int nvrtcCreateProgram(Program** program, const char* source, const char*, int, void*, void*) {
    *program = new Program{source, ""};
    for (const char* name = source; (name = strstr(name, "\nKERNEL "));) {
        name += strlen("\nKERNEL ");
        (*program)->source += "LAUNCHABLE(" + std::string(name, strcspn(name, "(")) + ")\n";
    }
    return SUCCESS;
}

int nvrtcCompileProgram(Program* program, int count, const char** options) {
    const std::string stem = std::string(FOLDER) + "/kernels" + std::to_string(__atomic_fetch_add(&compilations, 1, __ATOMIC_RELAXED));
    std::ofstream(stem + ".cu") << program->source;
    std::string command = "c++ -std=c++17 -O1 -fvisibility=hidden -shared -fPIC -x c++ '" THREADS_HEADER "' -o '" + stem + ".so'";
    command += " '-DKERNEL_SOURCE=\"" + stem + ".cu\"'";
    for (int index = 0; index < count; ++index) command += strncmp(options[index], "-D", 2) ? "" : std::string(" ") + options[index];
    program->library = stem + ".so";
    return system(command.c_str()) ? 6 : SUCCESS;
}

int nvrtcGetProgramLogSize(Program*, size_t* size) { return *size = 1, SUCCESS; }
int nvrtcGetProgramLog(Program*, char* log) { return *log = 0, SUCCESS; }
int nvrtcGetCUBINSize(Program* program, size_t* size) { return *size = program->library.size() + 1, SUCCESS; }
int nvrtcGetCUBIN(Program* program, char* code) { return strcpy(code, program->library.c_str()), SUCCESS; }
int nvrtcDestroyProgram(Program** program) { return delete *program, SUCCESS; }
}

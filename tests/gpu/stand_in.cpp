// A stand-in for the CUDA driver and for NVRTC, with the calls that the host code makes. It compiles kernels with
// the system's C++ compiler. Memory starts as NaN and ends at a guard page, so that a stray read shows.

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <fstream>
#include <map>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, NOT_FOUND = 500, LAUNCH_FAILED = 719 };
enum { PROCESSOR_COUNT = 16, CAPABILITY_MAJOR = 75 };

struct Program { std::string source, library; };
struct Function { void *module, *address; };

static std::map<uintptr_t, size_t> blocks;
static thread_local void* current;

static size_t mapped_bytes(size_t bytes) { return (bytes + 7) / getpagesize() * getpagesize() + 2 * getpagesize(); }

static bool is_allocated(uintptr_t address, size_t bytes) {
    auto after = blocks.upper_bound(address);
    return after != blocks.begin() && (--after, address + bytes <= after->first + after->second);
}

static int copy(void* to, const void* from, size_t bytes, uintptr_t on_card) {
    return is_allocated(on_card, bytes) ? (memcpy(to, from, bytes), SUCCESS) : INVALID_VALUE;
}

extern "C" {
// Tests set these.
int64_t driver_version = 12020, capability = 9, cards = 1, memory = 1ll << 32, corrupts = 0;
int64_t used = 0, launches = 0;

int cuDriverGetVersion(int* version) { return *version = driver_version, SUCCESS; }
int cuInit(unsigned) { return cards ? SUCCESS : NO_DEVICE; }
int cuGetErrorString(int, const char** text) { return *text = "stand-in", SUCCESS; }
int cuDeviceGet(int* device, int) { return *device = 0, SUCCESS; }
int cuDeviceGetName(char* name, int, int) { return strcpy(name, "Stand-in"), SUCCESS; }
int cuDeviceGetAttribute(int* value, int which, int) {
    return *value = which == CAPABILITY_MAJOR ? capability : which == PROCESSOR_COUNT, SUCCESS;
}
int cuDevicePrimaryCtxRetain(void** context, int) { return *context = &blocks, SUCCESS; }
int cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
int cuCtxGetCurrent(void** context) { return *context = current, SUCCESS; }
int cuCtxSetCurrent(void* context) { return current = context, SUCCESS; }
int cuStreamSynchronize(void*) { return current ? SUCCESS : INVALID_VALUE; }
int cuMemGetInfo_v2(size_t* free, size_t* total) { return *free = memory - used, *total = memory, SUCCESS; }

int cuMemAlloc_v2(uintptr_t* address, size_t bytes) {
    if (!bytes || !current) return INVALID_VALUE;
    if (used + int64_t(bytes) > memory) return OUT_OF_MEMORY;
    char* first = (char*)mmap(nullptr, mapped_bytes(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char* guard = first + mapped_bytes(bytes) - getpagesize();
    mprotect(guard, getpagesize(), PROT_NONE);
    memset(first, 0xff, guard - first);
    blocks[*address = uintptr_t(guard) - (bytes + 7) / 8 * 8] = bytes;
    return used += bytes, SUCCESS;
}

int cuMemFree_v2(uintptr_t address) {
    if (!blocks.count(address)) return INVALID_VALUE;
    const size_t bytes = blocks[address];
    munmap((char*)address + (bytes + 7) / 8 * 8 + getpagesize() - mapped_bytes(bytes), mapped_bytes(bytes));
    return blocks.erase(address), used -= bytes, SUCCESS;
}

int cuMemsetD8Async(uintptr_t address, unsigned char value, size_t bytes, void*) {
    return is_allocated(address, bytes) ? (memset((void*)address, value, bytes), SUCCESS) : INVALID_VALUE;
}
int cuMemcpyHtoDAsync_v2(uintptr_t to, const void* from, size_t bytes, void*) {
    const int status = copy((void*)to, from, bytes, to);
    if (corrupts && bytes > 1000) memset((void*)to, 0x3e, 64);
    return status;
}
int cuMemcpyDtoHAsync_v2(void* to, uintptr_t from, size_t bytes, void*) { return copy(to, (void*)from, bytes, from); }

int cuModuleLoadData(void** module, const char* path) { return (*module = dlopen(path, RTLD_NOW)) ? SUCCESS : NOT_FOUND; }
int cuModuleUnload(void*) { return SUCCESS; }
int cuModuleGetFunction(Function** function, void* module, const char* name) {
    static std::map<void*, Function> functions;
    void* address = dlsym(module, name);
    return *function = &(functions[address] = {module, address}), address ? SUCCESS : NOT_FOUND;
}

int cuLaunchKernel(Function* function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned, unsigned,
                   unsigned, void*, void** arguments, void**) {
    if (!x || !y || !z || y > 65535 || z > 65535 || !current) return INVALID_VALUE;
    auto emulate = (bool (*)(void*, void*, unsigned, unsigned, unsigned, unsigned))dlsym(function->module, "emulate");
    return ++launches, emulate(function->address, arguments[0], x, y, z, threads) ? SUCCESS : LAUNCH_FAILED;
}

int nvrtcCreateProgram(Program** program, const char* source, const char*, int, void*, void*) {
    return *program = new Program{source, ""}, SUCCESS;
}

int nvrtcCompileProgram(Program* program, int count, const char** options) {
    static int compiled = 0;
    const std::string stem = std::string(FOLDER) + "/kernels" + std::to_string(compiled++);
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

/* Runs each command again and again, with another allocation or write failing each time. It must
 * give its usual result, or else one message and exit 2; and leave no leak and no broken file.
 *
 * Usage: faults PRELOAD.so SAMPLES [TEXT]. It fails up to SAMPLES calls of each kind in each case,
 * evenly spread, or all of them if that is 0. TEXT picks the cases that have it. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "sim/base/vector.h"
#include "tests/support/command.h"

#define POOL " --kv-blocks 8 --step-time 10ms "
#define TRACE " --trace ../trace.csv "
#define GPU " --model llama-3.1-8b --gpu h100-sxm "
#define SWEEP "sweep" TRACE POOL "--policy lru --vary kv-blocks=8,16 "

static const char MAKE_INPUTS[] =
    "printf '%s\\n' arrival_s,prompt_tokens,output_tokens,session,observed_ttft_s "
    "0,40,30,a,0.02 0.01,50,30,b,0.03 0.02,30,40,c,0.04 1,90,9,a,0.02 2,90,9,b,0.02 >../trace.csv\n"
    /* Just long enough to be kept in a temporary file. */
    "awk 'BEGIN { print \"arrival_s,prompt_tokens,output_tokens,hash_block_size,hash_ids\"\n"
    "  for (row = 0; row < 440; row++) { printf \"%d,1000,1,1,\", row\n"
    "    for (id = 0; id < 1000; id++) printf \"%d%d \", 9e8 - id % 2 * 8e8, 1e9 + row\n"
    "    print \"\" } }' >../long.csv\n"
    "gzip -k ../trace.csv\n"
    "echo '{\"preset\": \"agent\", \"count\": 6, \"policy\": \"predictive\"}' >../scenario.json\n"
    "kvsim() { \"$KVSIM\" \"$@\"; }\n"
    "kvsim run" TRACE POOL "--policy lru --out ../run.json\n"
    "kvsim " SWEEP "--shard 1/2 --out ../part-1.json\n"
    "kvsim " SWEEP "--shard 2/2 --out ../part-2.json\n"
    "kvsim trace generate --preset chat --count 40 --out ../chat.jsonl\n"
    "cp \"$examples\"/server/* ..\n"
    "kvsim import ../deployment.yaml ../metrics-*.prom --out ../server.json\n"
    "cc -shared -fPIC -I\"$examples/../sim\" \"$examples/plugins/short_queue.c\" -o ../router.so\n";

static const char *const CASES[] = {
    "run" TRACE POOL "--jobs 1 --out result.json --html report.html",
    "run --trace ../trace.csv.gz" POOL "--policy lru --requests requests.csv --timeline gauges.csv "
    "--perfetto steps.json --explain 1 --json",
    "run ../scenario.json" GPU "--replicas 2 --router prefix-aware --tier dram:1GiB --retries 1 "
    "--autoscale waiting=1 --replica-event 1:fail:0 --vllm-args 'vllm serve --max-loras 2'",
    "run" TRACE POOL
    "--policy lru,arc --repeat 2 --jobs 2 --requests requests.csv --timeline gauges.csv",
    "run --trace ../chat.jsonl --model gpt-oss-20b --gpu h200 --prefill-replicas 2 -dp 2 "
    "--prefill tensor-parallel-size=2 --router kv-cost --tier dram:8GiB --jobs 1 --html "
    "report.html",
    "run --preset agent --count 30 --model qwen3-next-80b-a3b --gpu h200 -pp 2 --policy lru "
    "--sessions 3 "
    "--enable-prefix-caching",
    "run --trace ../chat.jsonl --gpu h100-sxm --policy lru --replicas 17 --router weighted "
    "--sglang-args 'python -m sglang.launch_server --model-path meta-llama/Llama-3.1-8B'",
    "run --trace ../chat.jsonl" GPU "--engine trtllm --policy lru --replicas 17 "
    "--plugin ../router.so --router short-queue",
    "run --trace ../chat.jsonl" GPU "--policy predictive --replicas 2 --router predictive",
    /* Long enough for a second thread to replay some of the replicas. */
    "run --preset chat --count 2500 --rate 30" GPU "--policy lru --replicas 6 --jobs 2 "
    "--tier dram:1GiB",
    "cache" TRACE "--kv-blocks 8 --policy belady,predictive --jobs 1 --out result.json",
    "calibrate" TRACE GPU "--jobs 1 --out profile.json",
    "validate" TRACE GPU "--out result.json",
    "validate ../server.json --count 30 --html report.html",
    "capacity" TRACE POOL "--policy lru --slo 'ttft_s.p95<=0.1' --jobs 1 --out result.json",
    "tune" TRACE POOL "--slo 'ttft_s.p95<=0.1' --vary max-num-seqs=2,8 --jobs 1 --out result.json",
    "tune" TRACE GPU "--slo 'ttft_s.p95<=0.1' --vary tensor-parallel-size=1,2 "
    "--vary prefill-replicas=0,1 --jobs 1 --html report.html",
    "compare ../run.json ../run.json --markdown gate.md --junit gate.xml --out result.json",
    "completion bash",
    "headroom" TRACE GPU "--jobs 1 --out result.json",
    "import ../deployment.yaml ../vllm.log ../metrics-1400.prom ../metrics-1420.prom --out "
    "server.json",
    "list formats",
    "list gpus",
    "list models",
    "list options",
    "list policies",
    "list routers",
    "manual",
    "merge ../part-1.json ../part-2.json --csv sweep.csv --out result.json",
    "report ../run.json --out report.html",
    "size" GPU "--out result.json",
    SWEEP "--jobs 1 --csv sweep.csv --out result.json",
    "tiers" TRACE GPU "--kv-blocks 8 --max-model-len auto --jobs 1 --out result.json",
    "trace convert ../chat.jsonl trace.csv.gz --mix ../trace.csv --jitter 1",
    "trace generate --like ../chat.jsonl --count 200 --out trace.jsonl --save-workload like.json",
    "trace convert ../long.csv trace.jsonl --limit 1",
    "trace stats ../chat.jsonl --out result.json",
    "run --help",
};

static const char PREVIOUS[] = "the previous file\n";

enum {
    LASTING_EVERY = 8 /* one sample in this many also fails every later call */
};

typedef struct {
    const char *name, *content;
} File;

typedef VECTOR(File) Files;

typedef struct {
    const char *arguments;
    Ran usual;
    Files written;
} Case;

static char preload[PATH_MAX];
static long samples, faults_made, faults_possible;
static const char *only = "";

static bool is_checkpoint(const char *name)
{
    return strstr(name, ".partial") != NULL;
}

/* A compressed file has NULs, which become digits. */
static const char *content_of(Arena *arena, const char *name)
{
    FILE *file = fopen(name, "rb");
    assert_non_null(file);
    Text text = {.arena = arena};
    for (int byte = getc(file); byte != EOF; byte = getc(file)) {
        text_add_bytes(&text, &(char){(char)(byte != 0 ? byte : '0')}, 1);
    }
    fclose(file);
    return text_string(&text);
}

/* Reads and removes the files of the current folder, but for a sweep's checkpoint. */
static Files take_files(Arena *arena, bool *has_checkpoint)
{
    Files files = {0};
    struct dirent **entries = NULL;
    const int count = scandir(".", &entries, NULL, alphasort);
    assert_true(count >= 0);
    for (int i = 0; i < count; i++) {
        const char *name = text_format(arena, "%s", entries[i]->d_name);
        free(entries[i]);
        if (is_checkpoint(name)) {
            *has_checkpoint = true;
        } else if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0) {
            VECTOR_PUSH(arena, &files, ((File){name, content_of(arena, name)}));
            assert_int_equal(unlink(name), 0);
        }
    }
    free(entries);
    return files;
}

static void put_previous_files(const Case *test)
{
    for (size_t i = 0; i < test->written.count; i++) {
        FILE *file = fopen(test->written.items[i].name, "w");
        assert_non_null(file);
        fputs(PREVIOUS, file);
        assert_int_equal(fclose(file), 0);
    }
}

/* Takes the preloaded library's line off standard error. `calls` is -1 after a crash or a leak.
 * GSL's solver leaks the parts that it has when it cannot allocate the next, which is out of reach.
 */
static Ran run_with_fault(Arena *arena, const Case *test, const char *fault, long *calls)
{
    Ran ran =
        command_shell(arena, "KVSIM_FAULT='%s' LD_PRELOAD='%s' MALLOC_PERTURB_=165 exec %s %s",
                      fault, preload, "\"$KVSIM\"", test->arguments);
    const char *line = strstr(ran.err, "preload: ");
    *calls = -1;
    if (line != NULL &&
        (strstr(line, ", 0 leaked") != NULL || (fault[0] == 'g' && ran.status == 2))) {
        *calls = strtol(line + strlen("preload: "), NULL, 10);
        ran.err = text_copy(arena, ran.err, (size_t)(line - ran.err));
    }
    return ran;
}

static const char *fault_in_files(const Case *test, const Files *files, bool may_be_new,
                                  bool may_be_old)
{
    if (files->count != test->written.count) {
        return "a file is missing or left behind";
    }
    for (size_t i = 0; i < files->count; i++) {
        const char *content = files->items[i].content;
        if (!(may_be_new && strcmp(content, test->written.items[i].content) == 0) &&
            !(may_be_old && strcmp(content, PREVIOUS) == 0)) {
            return "a file has the wrong content";
        }
    }
    return NULL;
}

static const char *fault_in_outcome(const Case *test, const Ran *ran, const Files *files,
                                    bool is_write)
{
    if (ran->status == test->usual.status) {
        return strcmp(ran->out, test->usual.out) != 0 ? "the result differs"
                                                      : fault_in_files(test, files, true, false);
    }
    const char *message = strstr(ran->err, "kvsim: ");
    if (ran->status != 2 || message == NULL || strchr(message, '\n')[1] != '\0') {
        return "it does not end with one message and exit 2";
    }
    /* The dynamic loader has words of its own for a failed allocation. */
    if (strstr(message, is_write ? "No space left" : "memory") == NULL &&
        strstr(message, "shared object") == NULL) {
        return "the message does not give the cause";
    }
    /* Whole new files may be in place when a later rename, or standard output, fails. */
    return fault_in_files(test, files, is_write, true);
}

static bool survives(Arena *arena, const Case *test, const char *kind, long first, long last)
{
    const char *fault = text_format(arena, "%s %ld %ld", kind, first, last);
    long calls = 0;
    bool has_checkpoint = false;
    put_previous_files(test);
    const Ran ran = run_with_fault(arena, test, fault, &calls);
    Files files = take_files(arena, &has_checkpoint);
    const char *wrong =
        calls < 0 ? "it crashes or leaks" : fault_in_outcome(test, &ran, &files, kind[0] == 'w');
    if (has_checkpoint) {
        command_run(arena, "%s", test->arguments);
        files = take_files(arena, &has_checkpoint);
        wrong = fault_in_files(test, &files, true, false) != NULL ? "it does not resume" : wrong;
    }
    if (wrong != NULL) {
        print_error("KVSIM_FAULT='%s' kvsim %s\n  %s (exit %d)\n%s", fault, test->arguments, wrong,
                    ran.status, ran.err);
    }
    faults_made++;
    return wrong == NULL;
}

static long count_failures(Arena *arena, const Case *test, const char *kind)
{
    long calls = 0;
    const Ran ran = run_with_fault(arena, test, text_format(arena, "%s 0 0", kind), &calls);
    take_files(arena, &(bool){false});
    if (calls < 0) {
        fail_msg("kvsim %s crashes or leaks:\n%s", test->arguments, ran.err);
    }
    faults_possible += calls;
    const long count = samples == 0 ? calls : MIN(samples, calls);
    long failures = 0;
    for (long i = 1; i <= count; i++) {
        Arena *scratch = arena_child(arena);
        const long call = i * calls / count;
        failures += !survives(scratch, test, kind, call, call);
        failures += i % LASTING_EVERY == 1 && !survives(scratch, test, kind, call, LONG_MAX);
        arena_destroy(scratch);
    }
    return failures;
}

static void a_failed_allocation_or_write_is_one_message(void **state)
{
    static const char *const kinds[] = {"arena", "json", "gsl", "library", "write"};
    Arena *arena = *state;
    const char *folder = temporary_path(arena, "outputs");
    assert_int_equal(command_shell(arena, "mkdir '%s'", folder).status, 0);
    char examples[PATH_MAX];
    assert_non_null(realpath("examples", examples));
    assert_int_equal(chdir(folder), 0);
    const Ran made = command_shell(arena, "set -e\nexamples='%s'\n%s", examples, MAKE_INPUTS);
    if (made.status != 0) {
        fail_msg("cannot make the inputs:\n%s", made.err);
    }
    long failures = 0;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        if (strstr(CASES[i], only) == NULL) {
            continue;
        }
        Case test = {CASES[i], command_run(arena, "%s", CASES[i]), {0}};
        if (test.usual.status > 1) {
            fail_msg("kvsim %s\n%s", CASES[i], test.usual.err);
        }
        test.written = take_files(arena, &(bool){false});
        for (size_t k = 0; k < COUNT_OF(kinds); k++) {
            failures += count_failures(arena, &test, kinds[k]);
        }
    }
    print_message("%ld runs with a fault, over %ld calls\n", faults_made, faults_possible);
    assert_true(faults_made > 0);
    assert_int_equal(failures, 0);
}

static void every_command_has_a_case(void **state)
{
    const Ran ran =
        command_run(*state, "--help | sed -n '/^Commands/,/^$/s/^  \\([a-z]\\)/\\1/p' | "
                            "sed 's/  .*//'");
    size_t count = 0;
    char **names = text_split(*state, ran.out, '\n', &count);
    assert_true(count > 1);
    for (size_t i = 0; i < count; i++) {
        const char *name = names[i];
        size_t at = 0;
        while (at < COUNT_OF(CASES) && strncmp(CASES[at], name, strlen(name)) != 0) {
            at++;
        }
        if (at == COUNT_OF(CASES)) {
            fail_msg("add a case for %s", name);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc < 3 || realpath(argv[1], preload) == NULL) {
        fputs("usage: faults PRELOAD.so SAMPLES [TEXT]\n", stderr);
        return 2;
    }
    samples = strtol(argv[2], NULL, 10);
    only = argc > 3 ? argv[3] : "";
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_command_has_a_case),
        ARENA_TEST(a_failed_allocation_or_write_is_one_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "analysis/studies/sweep/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/common/stored.h"
#include "sim/base/text.h"

static const char heading[] = "{\"schema\":1,\"command\":\"sweep\",\"checkpoint\":true}\n";

struct Checkpoint {
    const char *path, *key;
    FILE *file;
    char *line; /* getline()'s */
    size_t line_capacity;
    pthread_mutex_t lock;
    bool is_ours, has_points;
};

static void release(void *resource)
{
    Checkpoint *checkpoint = resource;
    if (checkpoint->is_ours && !checkpoint->has_points) {
        unlink(checkpoint->path);
    }
    if (checkpoint->file != NULL) {
        fclose(checkpoint->file);
    }
    free(checkpoint->line);
    pthread_mutex_destroy(&checkpoint->lock);
}

static bool fail_to_use(const Checkpoint *checkpoint, KvsimError *error)
{
    return FAIL_AS(error, KVSIM_IO_ERROR, "cannot keep finished points in %s: %s", checkpoint->path,
                   strerror(errno));
}

/* Some network file systems have no locks, and a sweep still runs there. */
static bool open_and_lock(Checkpoint *checkpoint, KvsimError *error)
{
    struct stat status;
    if (stat(checkpoint->path, &status) == 0 && !S_ISREG(status.st_mode)) {
        return FAIL(error, "%s cannot be a checkpoint: it is no regular file", checkpoint->path);
    }
    checkpoint->file = fopen(checkpoint->path, "a+");
    if (checkpoint->file == NULL) {
        return fail_to_use(checkpoint, error);
    }
    const struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(fileno(checkpoint->file), F_SETLK, &whole) == 0 ||
           (errno != EACCES && errno != EAGAIN) ||
           FAIL(error, "another sweep is writing %s; give each its own --out", checkpoint->path);
}

/* Returns whether the line is whole. */
static bool take_line(Arena *arena, const char *line, size_t length, CheckpointContents *contents)
{
    cJSON *entry = NULL;
    if (line[length - 1] != '\n' ||
        !json_parse(arena, "", line, length, &entry, &(KvsimError){0})) {
        return false;
    }
    const double index = json_number_at(entry, "point.index", -1);
    if (strcmp(json_string_at(entry, "sweep", ""), contents->key) == 0 && index >= 0 &&
        index < (double)contents->point_count) {
        cJSON *point = cJSON_GetObjectItemCaseSensitive(entry, "point");
        Arena *scratch = arena_child(arena);
        sweep_point_fold(scratch, point);
        arena_destroy(scratch);
        contents->points[(size_t)index] = point;
    } else {
        contents->foreign_count++;
    }
    return true;
}

static bool read_points(Arena *arena, Checkpoint *checkpoint, CheckpointContents *contents,
                        KvsimError *error)
{
    FILE *file = checkpoint->file;
    char start[sizeof heading] = "";
    const size_t start_length = fread(start, 1, strlen(heading), file);
    if (memcmp(start, heading, start_length) != 0) {
        return FAIL(error,
                    "%s is no checkpoint of a sweep; move it, or name another with "
                    "--checkpoint",
                    checkpoint->path);
    }
    off_t whole_bytes = start_length == strlen(heading) ? (off_t)start_length : 0;
    ssize_t length = 0;
    while ((length = getline(&checkpoint->line, &checkpoint->line_capacity, file)) > 0 &&
           take_line(arena, checkpoint->line, (size_t)length, contents)) {
        whole_bytes += length;
        checkpoint->has_points = true;
    }
    if (ferror(file)) {
        return fail_to_use(checkpoint, error);
    }
    checkpoint->is_ours = true;
    return (ftruncate(fileno(file), whole_bytes) == 0 && fseek(file, 0, SEEK_END) == 0 &&
            (whole_bytes > 0 || fputs(heading, file) >= 0) && fflush(file) == 0) ||
           fail_to_use(checkpoint, error);
}

bool checkpoint_open(Arena *arena, CheckpointContents *contents, Checkpoint **opened,
                     KvsimError *error)
{
    Checkpoint *checkpoint = ARENA_NEW(arena, Checkpoint);
    *checkpoint = (Checkpoint){
        .path = contents->path, .key = contents->key, .lock = PTHREAD_MUTEX_INITIALIZER};
    *opened = arena_defer(arena, release, checkpoint);
    return open_and_lock(checkpoint, error) && read_points(arena, checkpoint, contents, error);
}

bool checkpoint_add(Checkpoint *checkpoint, Arena *scratch, const char *point, KvsimError *error)
{
    const char *line =
        text_format(scratch, "{\"sweep\":\"%s\",\"point\":%s}\n", checkpoint->key, point);
    pthread_mutex_lock(&checkpoint->lock);
    const bool written = (fputs(line, checkpoint->file) >= 0 && fflush(checkpoint->file) == 0) ||
                         fail_to_use(checkpoint, error);
    checkpoint->has_points |= written;
    pthread_mutex_unlock(&checkpoint->lock);
    return written;
}

#include "io/encoding.h"

#include "io/spool.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>

size_t tt_measure_utf8(tt_bytes bytes, const tt_file *file) {
    size_t at = 0;
    for (size_t stride_end = 0; at < bytes.size && bytes.data[at];) {
        if (at >= stride_end) {
            tt_file_release(file);
            stride_end = at + TT_FILE_STRIDE;
        }
        utf8proc_int32_t code;
        utf8proc_ssize_t length =
            bytes.data[at] < 0x80
                ? 1
                : utf8proc_iterate(bytes.data + at, (utf8proc_ssize_t)(bytes.size - at), &code);
        if (length < 0)
            break;
        at += (size_t)length;
    }
    return at;
}

/* Android has iconv from API 28 on, and there only for the forms of Unicode. */
#if defined(__ANDROID__) && __ANDROID_API__ < 28
static bool convert_to_utf8(const tt_file *file, size_t start, const char *encoding,
                            tt_spool *spool, tt_error *error) {
    (void)file, (void)start, (void)spool;
    return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                   "this build for Android cannot read the encoding \"%s\"; save the file as UTF-8",
                   encoding);
}
#else
#include <iconv.h>

static bool run_converter(iconv_t converter, const tt_file *file, size_t start,
                          const char *encoding, tt_spool *spool, tt_error *error) {
    char *from = (char *)file->bytes.data + start, piece[TT_SPOOL_PIECE];
    size_t left = file->bytes.size - start, line = 1;
    for (bool ended = false; !ended;) {
        char *before = from, *to = piece;
        size_t available = sizeof piece;
        ended = left == 0; /* some converters hold a letter back until they are told of the end */
        bool stuck = iconv(converter, ended ? NULL : &from, &left, &to, &available) == (size_t)-1 &&
                     errno != E2BIG;
        for (const char *at = piece; at < to; at++)
            line += *at == '\n';
        if (stuck)
            return tt_fail(error, TTRAIN_ERROR_DATA,
                           "line %zu: this is not valid %s; the file is damaged, or in another "
                           "encoding",
                           line, encoding);
        tt_file_scanned(file, before, (size_t)(from - before));
        if (!tt_spool_write(spool, piece, sizeof piece - available, error))
            return false;
    }
    return true;
}

static bool convert_to_utf8(const tt_file *file, size_t start, const char *encoding,
                            tt_spool *spool, tt_error *error) {
    /* iconv takes an empty name for the locale's, and options after a slash. */
    errno = EINVAL;
    bool is_name = *encoding && !strchr(encoding, '/');
    iconv_t converter = is_name ? iconv_open("UTF-8", encoding) : NULL;
    if (!is_name || (intptr_t)converter == -1)
        return errno == ENOMEM
                   ? tt_fail_memory(error)
                   : tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                             "this system knows no encoding \"%s\"; `iconv -l` lists the names for "
                             "%s, such as windows-1252",
                             encoding, tt_setting_name("data.encoding"));
    bool converted = run_converter(converter, file, start, encoding, spool, error);
    iconv_close(converter);
    return converted;
}
#endif

/* The encoding by the file's mark, and the mark's length. UTF-32LE's starts like UTF-16LE's. */
static size_t read_byte_order_mark(tt_bytes bytes, const char **encoding) {
    static const struct {
        const char *mark, *encoding;
        size_t length;
    } marks[] = {{"\xef\xbb\xbf", "UTF-8", 3},
                 {"\xff\xfe\0\0", "UTF-32LE", 4},
                 {"\0\0\xfe\xff", "UTF-32BE", 4},
                 {"\xff\xfe", "UTF-16LE", 2},
                 {"\xfe\xff", "UTF-16BE", 2}};
    for (size_t i = 0; i < TT_COUNT(marks); i++) {
        if (bytes.size >= marks[i].length && !memcmp(bytes.data, marks[i].mark, marks[i].length)) {
            *encoding = marks[i].encoding;
            return marks[i].length;
        }
    }
    return 0;
}

/* Almost any bytes pass for these, but their accents hardly ever pass for UTF-8 by chance. A short
 * line of Cyrillic or Chinese often does. */
static bool is_western_encoding(const char *encoding) {
    static const char *const names[] = {"windows-1252", "cp1252",  "iso-8859-1",
                                        "iso8859-1",    "latin1",  "iso-8859-15",
                                        "iso8859-15",   "latin-9", "latin9"};
    for (size_t i = 0; i < TT_COUNT(names); i++)
        if (strcasecmp(encoding, names[i]) == 0)
            return true;
    return false;
}

/* The number of the first line that is UTF-8 and not ASCII, or 0. */
static size_t find_utf8_line(const tt_file *file) {
    const uint8_t *bytes = file->bytes.data;
    for (size_t start = 0, line = 1, size = file->bytes.size; start < size; line++) {
        size_t end = start;
        bool is_ascii = true;
        for (; end < size && bytes[end] != '\n' && bytes[end] != '\r'; end++)
            is_ascii &= bytes[end] < 0x80;
        tt_bytes text = {.data = bytes + start, .size = end - start};
        if (!is_ascii && tt_measure_utf8(text, NULL) == text.size)
            return line;
        end += end + 1 < size && bytes[end] == '\r' && bytes[end + 1] == '\n';
        end += end < size;
        tt_file_scanned(file, bytes + start, end - start);
        start = end;
    }
    return 0;
}

bool tt_decode(const tt_file *file, const char *encoding, tt_file *decoded, tt_error *error) {
    *decoded = (tt_file){0};
    if (encoding && strcmp(encoding, TT_RAW_BYTES) == 0)
        return true;
    size_t start = read_byte_order_mark(file->bytes, &encoding);
    if (!encoding || strcasecmp(encoding, "UTF-8") == 0 || strcasecmp(encoding, "UTF8") == 0)
        return true;
    /* One setting serves all the files of a run, and later runs too, so it may not be this one's.
     */
    size_t line = is_western_encoding(encoding) ? find_utf8_line(file) : 0;
    if (line)
        return tt_measure_utf8(file->bytes, file) == file->bytes.size ||
               tt_fail(error, TTRAIN_ERROR_DATA,
                       "line %zu: this is UTF-8, and would be misread as \"%s\", which other lines "
                       "need; save the whole file in one encoding",
                       line, encoding);
    tt_spool spool = {0};
    bool converted = convert_to_utf8(file, start, encoding, &spool, error);
    bool differs = converted ? spool.size != file->bytes.size : error->status == TTRAIN_ERROR_DATA;
    if (!start && differs && tt_measure_utf8(file->bytes, file) == file->bytes.size)
        converted =
            tt_fail(error, TTRAIN_ERROR_DATA,
                    "this is valid UTF-8, and would be misread as \"%s\", which the command "
                    "or the model gives; save all the files as UTF-8, and give %s utf-8",
                    encoding, tt_setting_name("data.encoding"));
    converted = converted && tt_spool_finish(&spool, decoded, error);
    tt_spool_discard(&spool);
    tt_file_release(file);
    return converted;
}

bool tt_fail_not_utf8(uint8_t byte, tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_DATA,
                   "byte %d is not UTF-8 text; name the file's encoding, as in %s %s", byte,
                   tt_setting_name("data.encoding"), byte ? "windows-1252" : "utf-16le");
}

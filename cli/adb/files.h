/* Files between the desktop and a phone. An input lives in inputs/<place>-<content>/ there, a
 * folder that gets its name only when it is whole, and loses it before it is removed. */
#ifndef CLI_ADB_FILES_H
#define CLI_ADB_FILES_H

#include "adb/phone.h"

/* What follows the last slash, and all before that. */
const char *name_of(const char *path);
const char *folder_of(phone *device, const char *path);

/* Eight hex digits that stand for this text on this desktop. */
const char *short_key(phone *device, const char *text);

/* Of a file's or a folder's content; "none" if it is no such thing. NULL on failure. */
const char *fingerprint(phone *device, const char *path);

/* Makes ./ttrain the binary for the phone's ABI. */
bool install_binary(phone *device);

/* Pushes a file, a folder, a pipe or standard input ("-") unless the phone has it. Returns its path
 * there, or NULL. */
const char *push_input(phone *device, const char *path);

/* The same for an ONNX model, with its external data. */
const char *push_onnx_model(phone *device, const char *path);

/* The same for these files of a published model. They go in a folder of one name, so that the
 * phone knows them by their content wherever the desktop has them. */
#define BASE_FOLDER "base-model"
const char *push_base_files(phone *device, const char *folder, ttrain_names files);

/* The same for its small files, with a quantised file in place of its weights. */
#define QUANTIZED_BASE_FOLDER "quantized-base-model"
const char *push_quantized_base(phone *device, const char *folder, ttrain_names small_files,
                                const char *quantized);

/* Removes every input that no running job uses. */
bool clean_inputs(phone *device);

/* Replaces `target` atomically. */
bool pull_output(phone *device, const char *remote, const char *target);

/* The same for each file of a folder that ttrain wrote, and of the folders in that. `target` is
 * made if need be. */
bool pull_folder(phone *device, const char *remote, const char *target);

#endif

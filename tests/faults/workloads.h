/* Tiny models and data of each kind, in a scratch folder. */
#ifndef TESTS_FAULTS_WORKLOADS_H
#define TESTS_FAULTS_WORKLOADS_H

/* The start of a command line that trains on each. */
#define TRAIN_ARRAYS "train arrays.json --data train.npz --val packed.npz"
#define TRAIN_TABLE "train table.json --data table.csv --target kind --val 0.2"
#define TRAIN_LOG "train log.json --data log.csv --item app --user who --time at"
#define TRAIN_LONGER_LOG "train log.json --data longer.csv --item app --user who --time at"
#define TRAIN_TEXT "train text.json --data book.txt.gz"
#define TRAIN_CHATS "train tiny --data chats.jsonl --batch-size 2"
#define TRAIN_IMAGES "train images.json --data photos"

/* toy_enter, then those files. */
void workloads_enter(void);

/* The files of TRAIN_CHATS, which only some tests want. */
void write_published_model(void);

/* The value of an environment variable that holds a number. */
long number_from_environment(const char *name, long otherwise);

#endif

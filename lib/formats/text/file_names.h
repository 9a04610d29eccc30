/* What to call the contents of a file. */
#ifndef CD_FORMATS_FILE_NAMES_H
#define CD_FORMATS_FILE_NAMES_H

/* The file's name without its folder and the endings of formats; g_free it. */
char *cd_file_title(const char *path);

/* The FILE of [NAME=]FILE, and a new NAME or NULL. A file may have "=" in its own name. */
const char *cd_file_split_name(const char *argument, char **name);

#endif

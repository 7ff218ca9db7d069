// SPDX-License-Identifier: GPL-2.0
/*
 * slow_files DIRECTORY
 *
 * Mounts a file system in which every name is a file of 1 GiB, whose byte N is
 * N % 251. A read of a file whose name starts with a number takes that many
 * milliseconds, and one of "broken" fails. A read of any other prints a line,
 * and waits for a byte on standard input or for its end.
 */
#define FUSE_USE_VERSION 31
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <fuse3/fuse.h>

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *file)
{
	(void)file;
	*status = (struct stat){
		.st_mode = strcmp(path, "/") ? S_IFREG | 0444 : S_IFDIR | 0555,
		.st_size = 1 << 30,
	};
	return 0;
}

static int read_late(const char *path, char *buffer, size_t size, off_t offset,
		     struct fuse_file_info *file)
{
	char byte;

	(void)file;
	if (!strcmp(path, "/broken"))
		return -EIO;
	if (isdigit(path[1]))
		usleep(1000 * atoi(path + 1));
	else if (write(STDOUT_FILENO, "read\n", 5) < 0 || read(STDIN_FILENO, &byte, 1) < 0)
		return -errno;
	for (size_t i = 0; i < size; i++)
		buffer[i] = (offset + i) % 251;
	return size;
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.getattr = get_attributes,
		.read = read_late,
	};

	if (argc != 2)
		errx(2, "usage: slow_files DIRECTORY");
	return fuse_main(4, ((char *[]){ argv[0], "-f", "-omax_threads=64", argv[1], NULL }),
			 &operations, NULL);
}

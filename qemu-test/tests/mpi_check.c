// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Collectives and one-sided calls, with every word checked. Rank 0 writes the result to a file. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORDS 65536

static int rank, ranks;

static long word(int from, int to, int index)
{
	return (long)from << 40 | (long)to << 32 | index;
}

static long check_collectives(void)
{
	long *out = calloc(ranks * WORDS, sizeof(long)), *in = calloc(ranks * WORDS, sizeof(long));
	long wrong = 0, mine = rank + 1, sum;

	for (int i = 0; i < ranks * WORDS; i++)
		out[i] = word(rank, i / WORDS, i % WORDS);
	MPI_Alltoall(out, WORDS, MPI_LONG, in, WORDS, MPI_LONG, MPI_COMM_WORLD);
	for (int i = 0; i < ranks * WORDS; i++)
		wrong += in[i] != word(i / WORDS, rank, i % WORDS);

	MPI_Bcast(out, WORDS, MPI_LONG, 0, MPI_COMM_WORLD);
	for (int i = 0; i < WORDS; i++)
		wrong += out[i] != word(0, 0, i);

	MPI_Allreduce(&mine, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	free(out);
	free(in);
	return wrong + (sum != ranks * (ranks + 1) / 2);
}

/* Each rank puts words into the next one's window, gets them back, and counts itself at rank 0. */
static long check_one_sided(void)
{
	static long out[WORDS], back[WORDS], exposed[WORDS + 1];
	int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
	long wrong = 0, one = 1, before;
	MPI_Win window;

	for (int i = 0; i < WORDS; i++)
		out[i] = word(rank, next, i);
	MPI_Win_create(exposed, sizeof(exposed), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD,
		       &window);
	MPI_Win_fence(0, window);
	MPI_Put(out, WORDS, MPI_LONG, next, 0, WORDS, MPI_LONG, window);
	MPI_Win_fence(0, window);
	MPI_Get(back, WORDS, MPI_LONG, next, 0, WORDS, MPI_LONG, window);
	MPI_Fetch_and_op(&one, &before, MPI_LONG, 0, WORDS, MPI_SUM, window);
	MPI_Win_fence(0, window);

	for (int i = 0; i < WORDS; i++)
		wrong += (back[i] != out[i]) + (exposed[i] != word(previous, rank, i));
	wrong += rank == 0 && exposed[WORDS] != ranks;
	MPI_Win_free(&window);
	return wrong;
}

int main(int argc, char **argv)
{
	long wrong, total = 0;
	FILE *result;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	wrong = check_collectives();
	wrong += check_one_sided();
	MPI_Reduce(&wrong, &total, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
	MPI_Finalize();
	if (rank != 0)
		return 0;

	result = argc == 2 ? fopen(argv[1], "w") : NULL;
	if (!result)
		return 2;
	fprintf(result, "%d ranks, %ld wrong words\n", ranks, total);
	return fclose(result) || total;
}

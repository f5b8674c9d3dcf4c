export interface ReadOptions {
  /** The columns that every row must have. A table's header is the line that names them. */
  readonly needed: string[];
  /** Of a text file. UTF-8 unless given, or unless a byte order mark says otherwise. */
  readonly encoding?: string | undefined;
  /** Of a workbook: a sheet's name, or its number from 1. */
  readonly sheet?: string | undefined;
  readonly onNotice?: ((text: string) => void) | undefined;
}

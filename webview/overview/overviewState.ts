import { DEFAULT_QUERY, type OverviewQuery } from '../../src/metrics/overview/view';

export interface OverviewState {
  query: OverviewQuery;
  /** The paths of the ticked runs, in the order of ticking. A search does not untick the runs that it hides. */
  ticked: string[];
  /** Otherwise, only the columns that fit are shown. */
  showsAllColumns: boolean;
}

export const DEFAULT_OVERVIEW: OverviewState = { query: DEFAULT_QUERY, ticked: [], showsAllColumns: false };

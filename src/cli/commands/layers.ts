import type { Command } from 'commander';
import { countOf, formatNumber, formatPercent } from '../../base/format';
import { toJson } from '../../base/json';
import { resultKeyOf } from '../../results/result';
import { ATTRIBUTION_NOTE, summarizeAttribution, type AttributionSummary } from '../../results/analyses/attribution';
import { partLabel, type Attribution } from '../../results/analyses/result';
import { ofRole } from '../../results/kl/difference';
import { MEASURE_LABELS, NO_INTERVAL, unitLabel } from '../../results/kl/labels';
import { ROLES } from '../../results/kl/result';
import { loadAttribution } from '../../store/analyses';
import { addJobOptions, optionsFromFlags, type JobFlags } from '../flags/jobOptions';
import { addValueFlags, savedResultCommand, savedResultOf, type SubjectFlags, type ValueFlags } from '../flags/subject';
import { printResult } from '../output/terminal';
import { printable, recordsAsCsv, recordsAsTable, type Fields, type TableFields } from '../output/text';
import { runInTerminal } from '../reporter';

type LayersOptions = SubjectFlags & ValueFlags & JobFlags;

function csvRecords({ parts, whole, formula, per }: AttributionSummary): Fields[] {
  return parts.flatMap((part) =>
    ROLES.flatMap((role) => {
      const [found, all] = [ofRole(part, role), ofRole(whole, role)];
      if (!found) return [];
      const { drop, interval, share } = found;
      return [
        {
          part: part.kind,
          layer: part.layer,
          role,
          drop,
          low95: interval?.low,
          high95: interval?.high,
          share,
          whole: all?.mean,
          samples: all?.samples,
          formula,
          unit: unitLabel(per),
        },
      ];
    }),
  );
}

function asTable({ parts, whole, formula, per }: AttributionSummary, title: string): string {
  const records = parts.map((part) => {
    const cells = ROLES.flatMap((role): [string, TableFields[string]][] => {
      const found = ofRole(part, role);
      if (!found) return [];
      return [
        [`${role} drop`, found.drop],
        [`${role} 95%`, part.unchanged ? 'same weights' : (found.interval ?? NO_INTERVAL)],
        [`${role} share`, found.share === null ? null : formatPercent(found.share)],
      ];
    });
    return { restored: partLabel(part), ...Object.fromEntries(cells) };
  });
  const totals = ROLES.flatMap((role) =>
    [ofRole(whole, role) ?? []]
      .flat()
      .map(({ mean, samples }) => `${role} ${formatNumber(mean)} on ${countOf(samples, 'sample')}`),
  );
  return [
    printable(`${title}: ${MEASURE_LABELS[formula].formula} in ${unitLabel(per)} is ${totals.join(' and ')}.`),
    ATTRIBUTION_NOTE,
    '',
    recordsAsTable(records, 1),
  ].join('\n');
}

async function layersCommand(typed: string, options: LayersOptions, signal: AbortSignal): Promise<void> {
  const { run, result } = await savedResultOf(typed, options.setup);
  const request = { ...optionsFromFlags('attribution', options), checkpoint: result.path, of: resultKeyOf(result) };
  const { analysis } = await runInTerminal(request, options, signal);
  const attribution = (analysis ?? loadAttribution(run, result)) as Attribution;
  const summary = summarizeAttribution(result, attribution, options.formula, options.per);
  const { name, step, reference } = result;
  if (options.format === 'json') printResult(toJson({ name, step, reference, note: ATTRIBUTION_NOTE, ...summary }, 2));
  else
    printResult(
      options.format === 'csv' ? recordsAsCsv(csvRecords(summary)) : asTable(summary, `${name} vs ${reference.name}`),
    );
}

export function addLayersCommand(program: Command, signal: AbortSignal): void {
  const description = "show how much the KL drops when each transformer block is restored to the reference's weights";
  addJobOptions(addValueFlags(savedResultCommand(program, 'layers', description)), 'attribution').action(
    (typed: string, options: LayersOptions) => layersCommand(typed, options, signal),
  );
}

import { readFileSync } from 'node:fs';
import { parse } from 'yaml';

const read = (path) => readFileSync(new URL(`../../deploy/${path}`, import.meta.url), 'utf8');

export const dashboard = JSON.parse(read('grafana/dashboard.json'));
export const dashboardQueries = dashboard.panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
export const alertQueries = parse(read('prometheus/alerts.yml')).groups.flatMap(({ rules }) =>
  rules.map(({ expr }) => expr),
);

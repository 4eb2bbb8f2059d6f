// How the map's items fall into groups of one colour. A group has a `name`, a `colour` and its items' `places`.

const PALETTE = [
  "#5b7cf0", "#f08c2e", "#1fae8c", "#e5555f", "#a06be0", "#d4b018",
  "#2fb0dc", "#e873b8", "#7cb63a", "#b0764a", "#7f8fb8", "#b9408c",
];
const GREY = "#9aa1ad";
const HEAT = [
  ["hottest 5%", 0.05, "#e5484d"],
  ["next 15%", 0.2, "#f0a02e"],
  ["next 30%", 0.5, "#3fb3a4"],
  ["the rest", 1, "#6f8fe0"],
];

/** By an attribute, or without one by popularity. */
export function groupsOf(map, facet) {
  const named = facet?.values.map((name, at) => ({ name, colour: PALETTE[at], isNamed: true }));
  const other = { name: "other", colour: GREY };
  const groups = facet ? [...named, other] : HEAT.map(([name, , colour]) => ({ name, colour }));
  groups.forEach((group) => (group.places = []));
  map.ids.forEach((_, place) => {
    const code = facet ? facet.codes[place] : HEAT.findIndex(([, share]) => place < share * map.ids.length);
    groups.at(code).places.push(place);
  });
  return groups.filter((group) => group.places.length);
}

/** A place just above a group, if it has its part of the map mostly to itself. */
export function labelPlace(map, { places }) {
  const [xs, ys] = [map.x, map.y].map((values) => places.map((place) => values[place]).sort((a, b) => a - b));
  const quantile = (sorted, share) => sorted[Math.floor(share * sorted.length)];
  const isWithin = (sorted, value) => quantile(sorted, 0.1) <= value && value <= quantile(sorted, 0.9);
  const isInside = (place) => isWithin(xs, map.x[place]) && isWithin(ys, map.y[place]);
  const isApart = places.filter(isInside).length > 0.7 * map.ids.filter((_, place) => isInside(place)).length;
  return isApart ? { x: quantile(xs, 0.5), y: quantile(ys, 0.98) } : null;
}

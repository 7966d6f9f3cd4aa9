// The live page. Whatever the server sends enters the document as text, never as markup.

const REFRESH_MS = 1000;
// Listing keys reads the folder, so it is done on fewer refreshes.
const KEYS_MS = 5000;
const RATE_MS = 10000;
const UNREPORTED = "not yet reported";
const STAGES = ["synthesis", "upload", "compute", "finish", "load key", "free", "busy", UNREPORTED];

const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child != null));
  return node;
}

const count = (number) => number.toLocaleString("en");

function bytes(number) {
  const unit = Math.min(4, Math.floor(Math.log2(Math.max(number, 1)) / 10));
  const name = ["B", "KiB", "MiB", "GiB", "TiB"][unit];
  return `${(number / 1024 ** unit).toFixed(unit ? 1 : 0)} ${name}`;
}

function time(ms) {
  if (ms < 1000) return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
  return ms < 120000 ? `${(ms / 1000).toFixed(1)} s` : `${(ms / 60000).toFixed(0)} min`;
}

// Each column is [heading, class, the cell's content for a row].
function table(columns, rows, whenEmpty) {
  if (!rows.length) return element("p", "faint", whenEmpty);
  const headings = columns.map(([heading, className]) => element("th", className, heading));
  const cells = (row) =>
    columns.map(([, className, content]) => element("td", className, ...[content(row)].flat()));
  return element("table", "", element("tr", "", ...headings),
    ...rows.map((row) => element("tr", "", ...cells(row))));
}

const cause = (error) => (error ? element("small", "failed", error) : null);

function jobTable(jobs, timeHeading, whenEmpty) {
  return table([
    ["Job", "label", (job) => job.label],
    ["Key", "text", (job) => [job.key, cause(job.error)]],
    ["Priority", "", (job) => job.priority],
    ["State", "", (job) => element("span", job.state, job.state)],
    [timeHeading, "number", (job) => time(job.total_ms)],
  ], jobs, whenEmpty);
}

function keyTable({ keys, unusable }, engines) {
  const devices = engines.flatMap((engine) =>
    engine.devices.map((device) => [`${engine.name} ${device.id}`.trim(), device.keys]));
  const places = (name) => devices.flatMap(([device, resident]) => resident
    .filter((key) => key.name === name)
    .map((key) => `${device} (${key.loading ? "loading" : bytes(key.bytes)})`));
  const usable = (content) => (key) => (key.error ? "" : content(key));
  return table([
    ["Name", "text", (key) => [key.name, cause(key.error)]],
    ["Curve", "", usable((key) => key.curve)],
    ["Wires", "number", usable((key) => count(key.wires))],
    ["Public", "number", usable((key) => count(key.public_signals))],
    ["Takes", "", usable((key) => (key.takes_inputs ? "wtns, JSON" : "wtns"))],
    ["Resident on", "text", usable((key) => places(key.name).join(", ") || "none")],
  ], [...keys, ...unusable], "There is no .zkey file.");
}

function gauge(name, value, share, note) {
  const fill = element("div");
  fill.style.width = `${100 * Math.min(share || 0, 1)}%`;
  return element("div", "gauge",
    element("p", "", element("span", "", name), element("span", "", value)),
    element("div", "trough", fill), note);
}

function deviceGauge(device) {
  const name = element("span", "", element("b", "", device.id), " ",
    element("small", "", device.description));
  if (device.lost) return gauge(name, element("b", "failed", "lost"), 0, cause(device.lost));
  const measure = device.timestamps ? "its own clock" : "time in the compute stage";
  const note = `${device.active} of ${device.workers} workers active · last 5 s, by ${measure}`;
  const busy = element("b", "", `${(100 * device.busy_share).toFixed(0)}% busy`);
  return gauge(name, busy, device.busy_share, element("small", "", note));
}

function memoryGauges(engine) {
  const pools = [["host", engine.host], ["pinned", engine.pinned],
    ...engine.devices.map((device) => [`device ${device.id}`, device.memory])];
  return pools.filter(([, usage]) => usage.budget > 0).map(([name, usage]) => gauge(
    element("span", "", `${name} `, element("small", "", `peak ${bytes(usage.peak)}`)),
    `${bytes(usage.reserved)} of ${bytes(usage.budget)}`, usage.reserved / usage.budget));
}

// The tracks that each engine has shown, so that rows stay put when they fall idle.
const knownTracks = new Map();

function waterfall(engine, seconds) {
  const names = knownTracks.get(engine.name) ?? new Set(engine.devices.map(({ id }) => id));
  knownTracks.set(engine.name, names);
  engine.activity.forEach(({ track }) => names.add(track));
  // In the order in which a job passes them.
  const rank = (name) => {
    const ranks = [name.startsWith("synthesis"), name.startsWith("feed"),
      engine.devices.some(({ id }) => name.startsWith(`${id} `)),
      engine.devices.some(({ id }) => name === id), true];
    return ranks.indexOf(true);
  };
  const order = (a, b) => rank(a) - rank(b) || a.localeCompare(b, "en", { numeric: true });
  const tracks = new Map([...names].sort(order).map((name) => [name, element("div", "track")]));

  const span = seconds * 1e6;
  const percent = (us) => (100 * (us - engine.now_us + span)) / span;
  // A device says when it was busy only after the jobs that were on it have left.
  const unreported = engine.devices.filter(({ active }) => active > 0).map(({ id }) => {
    const ends = engine.activity.filter(({ track }) => track === id).map((bar) => bar.end_us);
    const start = Math.max(0, engine.now_us - span, ...ends);
    return { track: id, name: UNREPORTED, start_us: start, end_us: engine.now_us };
  });
  // Neighbours differ in shade, so that the eye can tell one job from the next.
  const shaded = new Set();
  const bars = [...engine.activity, ...unreported];
  for (const { track, name, job, start_us: start, end_us: end } of bars) {
    const wasShaded = shaded.delete(track + name);
    if (!wasShaded) shaded.add(track + name);
    const bar = element("i", job != null && wasShaded ? "odd" : "");
    bar.dataset.stage = name;
    bar.title = `${name}${job == null ? "" : ` of job ${job}`}: ${time((end - start) / 1000)}`;
    bar.style.left = `${percent(start)}%`;
    bar.style.width = `${percent(end) - percent(start)}%`;
    tracks.get(track).append(bar);
  }
  const ticks = [0, 20, 40, 60, 80, 100].map((at) => {
    const tick = element("small", "", at < 100 ? `−${(seconds * (100 - at)) / 100} s` : "now");
    tick.style.left = `${at}%`;
    tick.style.translate = at % 100 ? "-50%" : `-${at}%`;
    return tick;
  });
  const axis = element("div", "axis", ...ticks);
  const legend = STAGES.map((stage) => {
    const entry = element("span", "faint", stage === "busy" ? "device busy" : stage);
    entry.dataset.stage = stage;
    return entry;
  });
  const rows = [...tracks].flatMap(([name, row]) => [element("span", "", name), row]);
  return [element("div", "waterfall", ...rows, element("span"), axis),
    element("p", "legend", ...legend)];
}

function engineCards(engine, seconds) {
  const card = (title, content) => element("section", "card",
    element("h2", "", title, " ", element("small", "", engine.name)), ...content);
  const { synthesizing, ready, on_device: onDevice, finishing } = engine.queue;
  const stages = `${synthesizing} in synthesis → ${ready} ready → ${onDevice} on a device → ` +
    `${finishing} finishing`;
  return [
    element("div", "columns",
      card("Devices", [...engine.devices.map(deviceGauge), element("p", "gauge faint", stages)]),
      card("Memory reserved", memoryGauges(engine))),
    card("Waterfall", waterfall(engine, seconds)),
  ];
}

// Pairs of a time and the count of proofs then.
let samples = [];

function proofsPerSecond(done) {
  const now = performance.now();
  samples = samples.filter(([then, before]) => now - then < RATE_MS && before <= done);
  samples.push([now, done]);
  const [then, before] = samples[0];
  return now > then ? ((1000 * (done - before)) / (now - then)).toFixed(1) : "–";
}

function showHealth(text, isWell) {
  byId("health").textContent = text;
  byId("health").className = `badge ${isWell ? "serving" : "failed"}`;
}

function show({ version, problem, queue, ended, engines }, keys, seconds) {
  showHealth(problem ?? "serving", !problem);
  const texts = {
    version,
    queued: count(queue.queued),
    capacity: `of ${count(queue.capacity)}`,
    running: count(queue.running),
    rate: proofsPerSecond(ended.done),
    done: count(ended.done),
    failed: count(ended.failed),
    cancelled: count(ended.cancelled),
  };
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
  const hidden = queue.queued + queue.running - queue.jobs.length;
  byId("engines").replaceChildren(...engines.flatMap((engine) => engineCards(engine, seconds)));
  byId("queue").replaceChildren(jobTable(queue.jobs, "Age", "No job is waiting."),
    element("small", "", hidden > 0 ? `and ${count(hidden)} more` : ""));
  byId("ended").replaceChildren(jobTable(ended.jobs, "Took", "No job has ended yet."));
  byId("keys").replaceChildren(keyTable(keys, engines));
}

async function get(path) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { headers, signal: AbortSignal.timeout(10000) })
    .catch(() => Promise.reject(new Error("the server does not answer")));
  byId("login").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(token ? "wrong token" : "no token");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

let keys = { time: -Infinity };
let isPaused = false;

async function refresh() {
  try {
    const seconds = Number(byId("window").value);
    if (performance.now() - keys.time > KEYS_MS) {
      keys = { ...(await get("v1/keys")), time: performance.now() };
    }
    show(await get(`v1/overview?window=${seconds}`), keys, seconds);
    main.hidden = false;
    main.classList.remove("stale");
  } catch (error) {
    showHealth(error.message, false);
    main.classList.add("stale");
  }
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  refresh();
});
byId("pause").addEventListener("click", () => {
  isPaused = !isPaused;
  byId("pause").textContent = isPaused ? "Resume" : "Pause";
});
byId("window").addEventListener("change", refresh);

for (;;) {
  if (!isPaused && !document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}

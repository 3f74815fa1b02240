// Shows push messages, and opens what they are about. It handles no requests, and so stores nothing.

addEventListener("install", () => skipWaiting());
addEventListener("activate", (event) => event.waitUntil(clients.claim()));

addEventListener("push", (event) => {
  const { title, body, path, tag } = event.data.json();
  const pictures = { icon: "/icons/192.png", badge: "/icons/badge.png" };
  event.waitUntil(registration.showNotification(title, { body, tag, renotify: true, data: path, ...pictures }));
});

addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(new URL(event.notification.data, origin).href));
});

/** Takes a window that has the same thread open, and leaves any other to its reader. */
async function show(address) {
  const thread = (url) => new URL(url).pathname.split("/", 3).join("/");
  const open = (await clients.matchAll()).find((client) => thread(client.url) === thread(address));
  if (!open) return clients.openWindow(address);
  return Promise.all([open.focus(), open.url === address || open.navigate(address)]);
}

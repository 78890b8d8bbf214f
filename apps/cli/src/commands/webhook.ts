import type { DeliveryView, WebhookView } from "@reshard/contract";
import { type Command, Option } from "commander";
import { clientFromEnvironment as api, path } from "../client.ts";
import { asksFirst } from "../confirm.ts";
import { table } from "../print.ts";
import { answer, answerPage, paged } from "./answer.ts";
import { fromVariable, readUrl, type UrlOptions } from "./database-url.ts";
import { decimal, list } from "./parse.ts";

interface WebhookOptions extends UrlOptions {
  secretEnv?: string;
  events?: string[];
  keyspace?: string;
  timeout?: number;
}

const describeWebhooks = (webhooks: WebhookView[]) =>
  table([
    ["NAME", "RECEIVER", "KEYSPACE", "EVENTS", "PENDING", "LAST ERROR"],
    ...webhooks.map((one) => [
      one.name,
      one.origin,
      one.keyspace ?? "(all)",
      one.events.join(","),
      one.pending,
      one.lastError,
    ]),
  ]);
const describe = (webhook: WebhookView) => describeWebhooks([webhook]);

const describeDeliveries = (deliveries: DeliveryView[]) =>
  table([
    ["ID", "TYPE", "CREATED", "STATE", "ATTEMPTS", "NEXT", "LAST ERROR"],
    ...deliveries.map((one) => [
      one.id,
      one.type,
      one.createdAt,
      one.state,
      one.attempts,
      one.nextAttemptAt,
      one.lastError,
    ]),
  ]);

const withWebhookOptions = (command: Command) =>
  command
    .addOption(new Option("--url <url>", "the receiver's URL, if it holds no token").conflicts("urlEnv"))
    .option("--url-env <variable>", "read the URL from this environment variable")
    .option("--secret-env <variable>", "read the signing secret from this environment variable")
    .option("--events <list>", "some of move.switched, move.rolled-back and move.failed", list)
    .option("--keyspace <name>", 'only this keyspace\'s moves; "" for all')
    .option("--timeout <seconds>", "how long the receiver has to answer", decimal);

const MAKE_SECRET = 'To make a secret: export SECRET="whsec_$(openssl rand -base64 32)"';

async function webhookFields({ secretEnv, events, keyspace, timeout, ...rest }: WebhookOptions) {
  return {
    url: await readUrl(rest),
    secret: secretEnv === undefined ? undefined : fromVariable("--secret-env", secretEnv, MAKE_SECRET),
    events,
    keyspace: keyspace === "" ? null : keyspace,
    timeoutMs: timeout && Math.round(timeout * 1000),
  };
}

export function addWebhookCommands(program: Command): void {
  const webhook = program
    .command("webhook")
    .description("signed messages when a move switches, rolls back or fails");

  withWebhookOptions(webhook.command("add <name>").description("subscribe a receiver")).action(
    async (name, options) =>
      answer(
        webhook,
        api().post<WebhookView>("/webhooks", { name, ...(await webhookFields(options)) }),
        describe,
      ),
  );

  webhook
    .command("list")
    .description("list the webhooks")
    .action(() => answer(webhook, api().all<WebhookView>("/webhooks"), describeWebhooks));

  webhook
    .command("show <name>")
    .description("show one webhook")
    .action((name) => answer(webhook, api().get<WebhookView>(path`/webhooks/${name}`), describe));

  withWebhookOptions(webhook.command("set <name>").description("change a webhook")).action(
    async (name, options) =>
      answer(
        webhook,
        api().patch<WebhookView>(path`/webhooks/${name}`, await webhookFields(options)),
        describe,
      ),
  );

  asksFirst(webhook.command("remove <name>"), (name) => [
    `This removes webhook ${name}, with the messages that it has not delivered.`,
  ])
    .description("remove a webhook, with what it has not delivered")
    .action((name) =>
      answer(webhook, api().delete(path`/webhooks/${name}`), () => [`removed webhook ${name}`]),
    );

  paged(webhook.command("deliveries <name>"))
    .description("list its messages, newest first")
    .action((name, page) =>
      answerPage(webhook, path`/webhooks/${name}/deliveries`, page, describeDeliveries),
    );

  webhook
    .command("retry <name>")
    .description("try its pending messages now")
    .action((name) => answer(webhook, api().post<WebhookView>(path`/webhooks/${name}/retry`), describe));

  webhook
    .command("test <name>")
    .description("send it a message of type webhook.test")
    .action((name) =>
      answer(webhook, api().post<DeliveryView>(path`/webhooks/${name}/test`), (one) =>
        describeDeliveries([one]),
      ),
    );
}

import type { DeliveryView, WebhookView } from "@reshard/contract";
import type { Delivery, Webhook } from "@reshard/control";

export const showWebhook = ({ id: _, createdAt, ...rest }: Webhook): WebhookView => ({
  ...rest,
  createdAt: createdAt.toISOString(),
});

export const showDelivery = ({ id, type, attempts, lastError, ...delivery }: Delivery): DeliveryView => ({
  ...{ id, type, attempts, lastError },
  state: delivery.deliveredAt ? "delivered" : "pending",
  data: JSON.parse(delivery.body).data,
  createdAt: delivery.createdAt.toISOString(),
  nextAttemptAt: delivery.nextAttemptAt?.toISOString() ?? null,
  deliveredAt: delivery.deliveredAt?.toISOString() ?? null,
});
